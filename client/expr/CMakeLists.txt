kjit_folder(kjit_expr
  SOURCES bounds.cpp elements.cpp expression.cpp operations.cpp settings_json.cpp syntax.cpp
    value.cpp
  USES base protocol client/src)
target_link_libraries(kjit_expr PRIVATE kjit_fmt nlohmann_json::nlohmann_json)
