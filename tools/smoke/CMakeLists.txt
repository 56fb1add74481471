kjit_folder(kjit_smoke
  SOURCES estimate.cpp render.cpp smoke.cpp timer_check.cpp
  USES base protocol runtime spec/expr spec/data spec/file sweep/results tools/report)
target_link_libraries(kjit_smoke PRIVATE kjit::client kjit_dep::toml kjit_dep::xxhash Threads::Threads nlohmann_json::nlohmann_json)
