add_library(kjit_client STATIC
  src/buffer.cpp src/client.cpp src/daemon_link.cpp src/device.cpp src/device_link.cpp
  src/kernel.cpp src/launcher.cpp src/tuned.cpp src/winner.cpp)
add_library(kjit::client ALIAS kjit_client)
target_include_directories(kjit_client PUBLIC include)
target_compile_features(kjit_client INTERFACE cxx_std_17)
target_compile_definitions(kjit_client PRIVATE
  KJIT_BUILT_DAEMON="$<TARGET_FILE:kjitd>" KJIT_LIB_TO_BIN="${KJIT_LIB_TO_PREFIX}/bin")
if(NOT PROJECT_IS_TOP_LEVEL)
  add_dependencies(kjit_client kjitd)  # so that building only a program of yours is enough
endif()
target_link_libraries(kjit_client PUBLIC kjit_protocol PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
kjit_share_headers(kjit_client PRIVATE)

# The report's page, as one string.
set(page ${CMAKE_CURRENT_SOURCE_DIR}/report/page)
foreach(part page.html style.css elements.js charts.js sections.js)
  file(READ ${page}/${part} ${part})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page}/${part})
endforeach()
string(CONFIGURE "${page.html}" whole_page @ONLY)
file(CONFIGURE OUTPUT report_page.hpp @ONLY
  CONTENT "inline constexpr const char* report_page = R\"page(@whole_page@)page\";\n")

add_library(kjit_sweep STATIC
  cluster/devices.cpp
  cluster/merge.cpp
  cluster/shards.cpp
  cluster/slurm.cpp
  cluster/slurm_task.cpp
  init/signatures.cpp
  init/skeleton.cpp
  policy/cxx.cpp
  policy/header.cpp
  policy/policy.cpp
  report/changes.cpp
  report/data_formats.cpp
  report/html.cpp
  report/pivot.cpp
  report/ranking.cpp
  report/terminal.cpp
  search/bounds.cpp
  search/budget.cpp
  search/explorer.cpp
  search/recording.cpp
  search/replay.cpp
  search/search.cpp
  search/space.cpp
  search/surrogate.cpp
  search/survey.cpp
  smoke/estimate.cpp
  smoke/render.cpp
  smoke/smoke.cpp
  sweep/catalog.cpp
  sweep/configure.cpp
  sweep/constraints.cpp
  sweep/documents.cpp
  sweep/expression.cpp
  sweep/history.cpp
  sweep/job.cpp
  sweep/journal.cpp
  sweep/json.cpp
  sweep/names.cpp
  sweep/needs.cpp
  sweep/npy.cpp
  sweep/operations.cpp
  sweep/overrides.cpp
  sweep/plan.cpp
  sweep/problem_run.cpp
  sweep/race.cpp
  sweep/recipe.cpp
  sweep/results.cpp
  sweep/results_json.cpp
  sweep/scope.cpp
  sweep/share.cpp
  sweep/spec.cpp
  sweep/spec_reader.cpp
  sweep/statistics.cpp
  sweep/sweep.cpp
  sweep/syntax.cpp
  sweep/t1_reader.cpp
  sweep/value.cpp
  sweep/verdict.cpp
  sweep/witnesses.cpp
  sweep/workspace.cpp)
kjit_share_headers(kjit_sweep PUBLIC)
target_include_directories(kjit_sweep SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
# GCC 12 takes the inactive members of a moved std::variant for uninitialised.
target_compile_options(kjit_sweep PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
target_link_libraries(kjit_sweep
  PUBLIC kjit_client kjit_fmt nlohmann_json::nlohmann_json
  PRIVATE kjit_dep::toml kjit_dep::xxhash kjit_dep::zlib Boost::headers Eigen3::Eigen Threads::Threads)
set_source_files_properties(search/surrogate.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

kjit_program(kjit
  cli/cache_command.cpp
  cli/cluster_commands.cpp
  cli/compile_command.cpp
  cli/daemon_commands.cpp
  cli/export_command.cpp
  cli/init_command.cpp
  cli/main.cpp
  cli/output.cpp
  cli/results_commands.cpp
  cli/self_description.cpp
  cli/smoke_command.cpp
  cli/sweep_command.cpp)
target_compile_definitions(kjit PRIVATE KJIT_VERSION="${PROJECT_VERSION}")
target_link_libraries(kjit PRIVATE kjit_sweep CLI11::CLI11)
set_target_properties(kjit PROPERTIES UNITY_BUILD_BATCH_SIZE 16)  # CLI11 is slow to compile twice
add_dependencies(kjit kjitd)

# kjit finds the shipped kernels beside its own folder, here as in an installation.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/kjit)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/kernel_sources ${PROJECT_BINARY_DIR}/share/kjit/kernel_sources SYMBOLIC)
