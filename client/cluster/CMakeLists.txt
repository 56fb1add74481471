kjit_folder(kjit_cluster
  SOURCES confirm.cpp devices.cpp merge.cpp slurm.cpp slurm_task.cpp
  USES base protocol client/src client/expr client/spec client/plan client/results client/engine)
target_link_libraries(kjit_cluster PRIVATE Threads::Threads nlohmann_json::nlohmann_json)
