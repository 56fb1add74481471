function(kjit_benchmark name)
  kjit_program(bench_${name} ${name}.cpp)
  target_link_libraries(bench_${name} PRIVATE kjit::client ${ARGN})
  target_compile_definitions(bench_${name} PRIVATE KJIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  kjit_may_include(bench_${name} base bench)
  add_dependencies(bench_${name} kjitd)
endfunction()

kjit_benchmark(formats)
kjit_benchmark(split_k)
kjit_benchmark(load)
add_dependencies(bench_load kjit)

# For mutation/run.py. It turns sweep files into launches with the sweep engine's own classes.
kjit_program(bench_allclose mutation/allclose.cpp)
kjit_use_folders(bench_allclose base protocol spec/expr spec/data spec/file cxx spec/plan sweep/compile sweep/check sweep/timing sweep/store sweep/run sweep/winners)
add_dependencies(bench_allclose kjitd)

if(KJIT_CUDA_INCLUDE_DIR AND KJIT_NVRTC_LIBRARY)
  foreach(name compile_service launch)
    kjit_benchmark(${name} ${KJIT_NVRTC_LIBRARY} ${CMAKE_DL_LIBS})
    target_include_directories(bench_${name} SYSTEM PRIVATE ${KJIT_CUDA_INCLUDE_DIR})
    target_compile_definitions(bench_${name} PRIVATE KJIT_CUDA_INCLUDE_DIR="${KJIT_CUDA_INCLUDE_DIR}")
    # NVRTC finds its builtins library only through the old kind of search path.
    target_link_options(bench_${name} PRIVATE LINKER:--disable-new-dtags)
  endforeach()
  kjit_use_folders(bench_compile_service daemon/compile)
endif()

if(KJIT_CUDA_INCLUDE_DIR AND KJIT_CUDA_DRIVER)
  kjit_benchmark(op ${KJIT_CUDA_DRIVER})
  target_include_directories(bench_op SYSTEM PRIVATE ${KJIT_CUDA_INCLUDE_DIR})
  set_target_properties(bench_op PROPERTIES SKIP_BUILD_RPATH ON)
endif()
