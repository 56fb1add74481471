kjit_folder(kjit_spec
  SOURCES binary_file.cpp budget.cpp documents.cpp names.cpp needs.cpp npy.cpp npz.cpp options.cpp
    overrides.cpp safetensors.cpp spec.cpp spec_reader.cpp stored_tensor.cpp t1_reader.cpp tensor_file.cpp
  USES base protocol client/expr)
target_link_libraries(kjit_spec PRIVATE kjit_fmt kjit_dep::toml ZLIB::ZLIB nlohmann_json::nlohmann_json)
