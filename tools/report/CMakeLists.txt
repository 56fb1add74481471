kjit_folder(kjit_report
  SOURCES changes.cpp data_formats.cpp dry_run.cpp html.cpp pivot.cpp ranking.cpp terminal.cpp
  USES base protocol spec/expr cxx spec/plan sweep/results)
target_link_libraries(kjit_report PRIVATE kjit::client nlohmann_json::nlohmann_json)

# The report's page, as one string.
set(page ${CMAKE_CURRENT_SOURCE_DIR}/page)
foreach(part page.html style.css elements.js charts.js sections.js)
  file(READ ${page}/${part} ${part})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page}/${part})
endforeach()
string(CONFIGURE "${page.html}" whole_page @ONLY)
file(CONFIGURE OUTPUT report_page.hpp @ONLY
  CONTENT "inline constexpr const char* report_page = R\"page(@whole_page@)page\";\n")
target_include_directories(kjit_report SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
