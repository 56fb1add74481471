function(kjit_benchmark name)
  kjit_program(bench_${name} ${name}.cpp)
  target_link_libraries(bench_${name} PRIVATE kjit::client ${ARGN})
  target_compile_definitions(bench_${name} PRIVATE KJIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  add_dependencies(bench_${name} kjitd)
endfunction()

kjit_benchmark(split_k)

if(KJIT_CUDA_INCLUDE_DIR AND KJIT_NVRTC_LIBRARY)
  foreach(name compile_service launch)
    kjit_benchmark(${name} ${KJIT_NVRTC_LIBRARY} ${CMAKE_DL_LIBS})
    kjit_share_headers(bench_${name} PRIVATE)
    target_include_directories(bench_${name} SYSTEM PRIVATE ${KJIT_CUDA_INCLUDE_DIR})
    target_compile_definitions(bench_${name} PRIVATE KJIT_CUDA_INCLUDE_DIR="${KJIT_CUDA_INCLUDE_DIR}")
    # NVRTC finds its builtins library only through the old kind of search path.
    target_link_options(bench_${name} PRIVATE LINKER:--disable-new-dtags)
  endforeach()
endif()
