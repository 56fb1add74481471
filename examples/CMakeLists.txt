kjit_program(example_run_sweep run_sweep.cpp)
target_link_libraries(example_run_sweep PRIVATE kjit::client)

kjit_program(example_run_bundle_on_host run_bundle.cpp)
target_compile_definitions(example_run_bundle_on_host PRIVATE ON_HOST)
target_link_libraries(example_run_bundle_on_host PRIVATE kjit::op)

if(KJIT_CUDA_INCLUDE_DIR AND KJIT_CUDA_DRIVER)
  kjit_program(example_run_bundle run_bundle.cpp)
  target_include_directories(example_run_bundle SYSTEM PRIVATE ${KJIT_CUDA_INCLUDE_DIR})
  target_link_libraries(example_run_bundle PRIVATE kjit::op ${KJIT_CUDA_DRIVER})
  set_target_properties(example_run_bundle PROPERTIES SKIP_BUILD_RPATH ON)
endif()

kjit_program(example_row_sums_on_host row_sums.cpp)
target_compile_definitions(example_row_sums_on_host PRIVATE ON_HOST)
target_link_libraries(example_row_sums_on_host PRIVATE kjit::op)

if(KJIT_CUDA_INCLUDE_DIR AND KJIT_CUDA_RUNTIME)
  kjit_program(example_row_sums row_sums.cpp)
  target_include_directories(example_row_sums SYSTEM PRIVATE ${KJIT_CUDA_INCLUDE_DIRS})
  target_link_libraries(example_row_sums PRIVATE kjit::op ${KJIT_CUDA_RUNTIME})
endif()
