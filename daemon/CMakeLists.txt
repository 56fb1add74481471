add_library(kjit_preload MODULE backends/host/preload.cpp compile/intercept.cpp)
kjit_share_headers(kjit_preload PRIVATE)
set_target_properties(kjit_preload PROPERTIES CXX_VISIBILITY_PRESET hidden UNITY_BUILD OFF)
# It is loaded into a compiler, which has no sanitizer's runtime.
target_compile_options(kjit_preload PRIVATE -fno-sanitize=all -fno-exceptions)
target_link_options(kjit_preload PRIVATE -fno-sanitize=all -s LINKER:--as-needed)
target_link_libraries(kjit_preload PRIVATE ${CMAKE_DL_LIBS})

# Pairs of a name and a file, for embedded.hpp.
set(embedded
  preload $<TARGET_FILE:kjit_preload>
  builtins.cu ${CMAKE_CURRENT_SOURCE_DIR}/device/builtins.cu
  headers/common/kjit/builtin_abi.h ${CMAKE_CURRENT_SOURCE_DIR}/device/builtin_abi.h
  headers/common/kjit/narrow_float.hpp ${PROJECT_SOURCE_DIR}/base/include/kjit/narrow_float.hpp)
file(GLOB_RECURSE headers RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS headers/*.h headers/*.cuh)
foreach(header IN LISTS headers)
  list(APPEND embedded ${header} ${CMAKE_CURRENT_SOURCE_DIR}/${header})
endforeach()
set(embedded_files ${embedded})
list(FILTER embedded_files INCLUDE REGEX "^/")
add_custom_command(
  OUTPUT embedded.cpp
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=embedded.cpp "-DFILES=${embedded}"
          -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS kjit_preload ${embedded_files} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  VERBATIM)

# What the workers run. Nothing in it knows of the event loop.
add_library(kjit_workers STATIC
  backends/cuda/cubin.cpp
  backends/cuda/cublas.cpp
  backends/cuda/cuda_device.cpp
  backends/cuda/nvml.cpp
  backends/cuda/nvrtc_compiler.cpp
  backends/cuda/precompiled_header.cpp
  backends/cuda/toolkit.cpp
  backends/hip/apis.cpp
  backends/hip/code_object.cpp
  backends/hip/hip_device.cpp
  backends/hip/hiprtc_compiler.cpp
  backends/host/block_runner.cpp
  backends/host/executor.cpp
  backends/host/host_compiler.cpp
  backends/host/host_device.cpp
  backends/runtime_compiler_api.cpp
  backends/vendor_api.cpp
  compile/builder.cpp
  compile/compiler.cpp
  compile/elf_file.cpp
  compile/file_tracker.cpp
  compile/host_code.cpp
  compile/kernel_headers.cpp
  compile/outline.cpp
  compile/request.cpp
  compile/worker.cpp
  device/arm.cpp
  device/buffer.cpp
  device/builtins.cpp
  device/inbox.cpp
  device/lease.cpp
  device/resources.cpp
  device/session.cpp
  device/watchdog.cpp
  device/worker.cpp
  measure/bench.cpp
  measure/checker.cpp
  measure/rotation.cpp
  measure/rounds.cpp
  measure/timer.cpp
  ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp)
kjit_share_headers(kjit_workers PUBLIC)
target_link_libraries(kjit_workers
  PUBLIC kjit_protocol kjit_cache kjit_fmt Boost::context Threads::Threads
  PRIVATE kjit_dep::elf nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
if(KJIT_SANITIZE)  # the sanitizers lose track of frames where fibers switch stacks
  set_source_files_properties(backends/host/block_runner.cpp PROPERTIES COMPILE_OPTIONS
    "--param=asan-stack=0;--param=tsan-instrument-func-entry-exit=0")
endif()

add_library(kjit_server STATIC
  log.cpp
  server/compile_pool.cpp
  server/compile_queue.cpp
  server/compile_service.cpp
  server/connection.cpp
  server/device_pool.cpp
  server/doorway.cpp
  server/kernel_cache.cpp
  server/measurement_log.cpp
  server/recent_hits.cpp
  server/remote_cache.cpp
  server/scratch.cpp
  server/server.cpp
  server/store_keeper.cpp
  server/worker_process.cpp)
target_compile_definitions(kjit_server PUBLIC KJIT_VERSION="${PROJECT_VERSION}")
# GCC 12 objects to the coroutine frames that it makes itself: to Asio's allocator for them, and in a
# unity build to the lambdas in them.
target_compile_options(kjit_server PUBLIC
  $<$<CXX_COMPILER_ID:GNU>:-Wno-mismatched-new-delete -Wno-subobject-linkage>)
target_link_libraries(kjit_server PUBLIC kjit_workers PRIVATE kjit_dep::spdlog)

kjit_program(kjitd main.cpp compile/intercept.cpp)
target_link_libraries(kjitd PRIVATE kjit_server)
set_target_properties(kjitd PROPERTIES UNITY_BUILD OFF)
foreach(function open open64 fopen fopen64 stat stat64 __xstat __xstat64)
  target_link_options(kjitd PRIVATE LINKER:--export-dynamic-symbol=${function})
endforeach()
