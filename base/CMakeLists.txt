add_library(kjit_base STATIC fd.cpp file_system.cpp files.cpp lexer.cpp process.cpp text.cpp)
target_include_directories(kjit_base PUBLIC include)
kjit_share_headers(kjit_base PUBLIC)
