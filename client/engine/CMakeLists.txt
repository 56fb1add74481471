kjit_folder(kjit_engine
  SOURCES bundling.cpp catalog_builder.cpp caveats.cpp checking.cpp
    code_digests.cpp compile_stage.cpp compiled_kernels.cpp criteria.cpp
    decision.cpp device_choice.cpp device_evaluator.cpp dry_run.cpp file_versions.cpp history.cpp
    journal.cpp mismatch.cpp peaks.cpp problem_run.cpp race.cpp range_tuning.cpp
    record_keys.cpp records.cpp replay.cpp resume.cpp
    sanitizer.cpp screening.cpp stored_winners.cpp sweep.cpp sweep_run.cpp
    warm_start.cpp work.cpp workspace.cpp
  USES base protocol runtime client/src client/expr client/spec client/plan client/results
    client/policy client/op client/search)
target_link_libraries(kjit_engine PRIVATE kjit_fmt nlohmann_json::nlohmann_json)

# What a program links: the thin library, and all that <kjit/sweep.hpp> needs.
add_library(kjit::client ALIAS kjit_engine)
