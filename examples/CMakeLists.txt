kjit_program(example_run_sweep run_sweep.cpp)
target_link_libraries(example_run_sweep PRIVATE kjit::client)

kjit_program(example_run_bundle_on_host run_bundle.cpp)
target_compile_definitions(example_run_bundle_on_host PRIVATE ON_HOST)
target_link_libraries(example_run_bundle_on_host PRIVATE kjit::client)

if(KJIT_CUDA_INCLUDE_DIR AND KJIT_CUDA_DRIVER)
  kjit_program(example_run_bundle run_bundle.cpp)
  target_include_directories(example_run_bundle SYSTEM PRIVATE ${KJIT_CUDA_INCLUDE_DIR})
  target_link_libraries(example_run_bundle PRIVATE kjit::client ${KJIT_CUDA_DRIVER})
  set_target_properties(example_run_bundle PROPERTIES SKIP_BUILD_RPATH ON)
endif()
