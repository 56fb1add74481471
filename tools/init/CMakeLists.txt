kjit_folder(kjit_init
  SOURCES launch_sites.cpp skeleton.cpp source_outline.cpp
  USES base cxx spec/expr)
target_link_libraries(kjit_init PRIVATE nlohmann_json::nlohmann_json)
