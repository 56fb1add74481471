kjit_folder(kjit_spec
  SOURCES budget.cpp documents.cpp names.cpp needs.cpp npy.cpp options.cpp overrides.cpp spec.cpp
    spec_reader.cpp t1_reader.cpp
  USES base protocol client/expr)
target_link_libraries(kjit_spec PRIVATE kjit_fmt kjit_dep::toml nlohmann_json::nlohmann_json)
