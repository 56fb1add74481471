kjit_program(example_run_sweep run_sweep.cpp)
target_link_libraries(example_run_sweep PRIVATE kjit::client)

# The toolkit's stub of the driver is enough to build it.
find_library(KJIT_CUDA_DRIVER cuda HINTS ${cuda_prefixes} PATH_SUFFIXES lib64/stubs lib/stubs)
if(KJIT_CUDA_INCLUDE_DIR AND KJIT_CUDA_DRIVER)
  kjit_program(example_own_context own_context.cpp)
  target_include_directories(example_own_context SYSTEM PRIVATE ${KJIT_CUDA_INCLUDE_DIR})
  target_link_libraries(example_own_context PRIVATE kjit::client ${KJIT_CUDA_DRIVER})
  set_target_properties(example_own_context PROPERTIES SKIP_BUILD_RPATH ON)
endif()
