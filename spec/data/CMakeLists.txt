kjit_folder(kjit_data
  SOURCES binary_file.cpp npy.cpp npz.cpp safetensors.cpp stored_tensor.cpp tensor_file.cpp
  USES base protocol spec/expr)
target_link_libraries(kjit_data PRIVATE ZLIB::ZLIB nlohmann_json::nlohmann_json)
