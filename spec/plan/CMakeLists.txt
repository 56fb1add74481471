kjit_folder(kjit_plan
  SOURCES buffers.cpp configure.cpp constraints.cpp formulas.cpp keys.cpp occupancy.cpp
    parameter_types.cpp plan.cpp ranges.cpp ranked_kernels.cpp refusals.cpp scope.cpp scratch.cpp shard.cpp
    space.cpp steps.cpp
  USES base protocol cxx spec/expr spec/data spec/file)
target_link_libraries(kjit_plan PRIVATE kjit_dep::xxhash_headers)
