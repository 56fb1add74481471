add_library(kjit_client STATIC
  src/buffer.cpp src/client.cpp src/daemon_link.cpp src/device.cpp src/device_link.cpp
  src/kernel.cpp src/launcher.cpp src/tuned.cpp src/winner.cpp)
add_library(kjit::client ALIAS kjit_client)
target_include_directories(kjit_client PUBLIC include)
target_compile_features(kjit_client INTERFACE cxx_std_17)
target_compile_definitions(kjit_client PRIVATE KJIT_BUILT_DAEMON="$<TARGET_FILE:kjitd>")
target_link_libraries(kjit_client PUBLIC kjit_protocol PRIVATE nlohmann_json::nlohmann_json)
kjit_share_headers(kjit_client PRIVATE)

add_library(kjit_sweep STATIC
  policy/cxx.cpp
  policy/header.cpp
  policy/policy.cpp
  report/pivot.cpp
  report/ranking.cpp
  report/terminal.cpp
  smoke/estimate.cpp
  smoke/render.cpp
  smoke/smoke.cpp
  sweep/catalog.cpp
  sweep/configure.cpp
  sweep/constraints.cpp
  sweep/documents.cpp
  sweep/expression.cpp
  sweep/journal.cpp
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
  sweep/scope.cpp
  sweep/spec_reader.cpp
  sweep/statistics.cpp
  sweep/sweep.cpp
  sweep/syntax.cpp
  sweep/value.cpp
  sweep/verdict.cpp
  sweep/workspace.cpp)
kjit_share_headers(kjit_sweep PUBLIC)
# GCC 12 takes the inactive members of a moved std::variant for uninitialised.
target_compile_options(kjit_sweep PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
target_link_libraries(kjit_sweep
  PUBLIC kjit_client kjit_fmt nlohmann_json::nlohmann_json
  PRIVATE kjit_dep::toml kjit_dep::xxhash Boost::headers)

kjit_program(kjit
  cli/cache_command.cpp cli/compile_command.cpp cli/daemon_commands.cpp cli/export_command.cpp
  cli/main.cpp cli/output.cpp cli/smoke_command.cpp cli/sweep_command.cpp)
target_compile_definitions(kjit PRIVATE KJIT_VERSION="${PROJECT_VERSION}")
target_link_libraries(kjit PRIVATE kjit_sweep CLI11::CLI11)
add_dependencies(kjit kjitd)

# kjit finds the shipped kernels beside its own folder, here as in an installation.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/kjit)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/kernel_sources ${PROJECT_BINARY_DIR}/share/kjit/kernel_sources SYMBOLIC)
