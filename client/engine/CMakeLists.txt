kjit_folder(kjit_engine
  SOURCES caveats.cpp code_digests.cpp compile_stage.cpp compiled_kernels.cpp criteria.cpp
    decision.cpp device_choice.cpp device_evaluator.cpp dry_run.cpp file_versions.cpp history.cpp
    journal.cpp problem_run.cpp race.cpp record_keys.cpp records.cpp replay.cpp resume.cpp
    sanitizer.cpp screening.cpp sweep.cpp sweep_run.cpp work.cpp workspace.cpp
  USES base protocol client/src client/expr client/spec client/plan client/results client/search)
target_link_libraries(kjit_engine PRIVATE kjit_fmt nlohmann_json::nlohmann_json)

# What a program links: the thin library, and all that <kjit/sweep.hpp> needs.
add_library(kjit::client ALIAS kjit_engine)
