kjit_folder(kjit_base
  SOURCES declarations.cpp demangle.cpp display.cpp fd.cpp file_system.cpp files.cpp json.cpp lexer.cpp process.cpp signatures.cpp
    stamp.cpp text.cpp write_in_pieces.cpp)
target_link_libraries(kjit_base PRIVATE nlohmann_json::nlohmann_json)
