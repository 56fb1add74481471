kjit_folder(kjit_smoke
  SOURCES estimate.cpp render.cpp smoke.cpp timer_check.cpp
  USES base runtime client/expr client/spec client/results client/report)
target_link_libraries(kjit_smoke PRIVATE kjit_fmt kjit::client kjit_dep::toml kjit_dep::xxhash Threads::Threads nlohmann_json::nlohmann_json)
