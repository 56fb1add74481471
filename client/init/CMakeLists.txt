kjit_folder(kjit_init
  SOURCES launch_sites.cpp skeleton.cpp
  USES base client/expr)
target_link_libraries(kjit_init PRIVATE kjit_fmt nlohmann_json::nlohmann_json)
