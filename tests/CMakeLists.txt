find_package(GTest CONFIG REQUIRED)
include(GoogleTest)
kjit_dependency(rapidcheck rapidcheck.h rapidcheck)
get_property(all_folders GLOBAL PROPERTY kjit_folders)

add_library(kjit_fuzz_targets STATIC
  fuzz/binary_metadata.cpp fuzz/cache_archives.cpp fuzz/expressions.cpp fuzz/frames.cpp
  fuzz/harness.cpp fuzz/host_code.cpp fuzz/npy.cpp fuzz/planning.cpp fuzz/sweep_files.cpp
  fuzz/target.cpp fuzz/tuner_files.cpp)
kjit_may_include(kjit_fuzz_targets tests)
kjit_use_folders(kjit_fuzz_targets ${all_folders})
target_compile_definitions(kjit_fuzz_targets PRIVATE KJIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_options(kjit_fuzz_targets PRIVATE $<$<NOT:$<BOOL:${KJIT_FUZZ}>>:-O0>)
target_link_libraries(kjit_fuzz_targets PRIVATE ZLIB::ZLIB)

# Every build compiles the driver, so that it is linted; only one with libFuzzer can link it.
add_library(kjit_fuzz_driver OBJECT fuzz/driver.cpp)
kjit_may_include(kjit_fuzz_driver base tests)
target_link_libraries(kjit_fuzz_driver PUBLIC kjit_fuzz_targets)
if(KJIT_FUZZ)
  add_executable(kjit_fuzz)
  target_link_libraries(kjit_fuzz PRIVATE kjit_fuzz_driver -fsanitize=fuzzer)
endif()

# Unit tests are in the folder that matches their code's; end_to_end/ and stress/ run the programs.
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cpp)
list(FILTER test_sources EXCLUDE REGEX "/public_headers_test.cpp$")
kjit_program(kjit_tests ${test_sources} support/sandbox.cpp support/stress.cpp)
kjit_may_include(kjit_tests tests)
kjit_use_folders(kjit_tests ${all_folders})
target_compile_definitions(kjit_tests PRIVATE KJIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_options(kjit_tests PRIVATE -O0)  # what is worth optimising is in the libraries
target_include_directories(kjit_tests SYSTEM PRIVATE ${KJIT_CUDA_INCLUDE_DIRS})
target_link_libraries(kjit_tests PRIVATE
  kjit_fuzz_targets GTest::gmock GTest::gtest_main kjit_dep::rapidcheck ZLIB::ZLIB nlohmann_json::nlohmann_json)
set_target_properties(kjit_tests PROPERTIES UNITY_BUILD_BATCH_SIZE 12)
add_dependencies(kjit_tests kjit bench_formats bench_split_k example_run_sweep example_run_bundle_on_host
  example_row_sums_on_host)
if(TARGET example_row_sums)
  add_dependencies(kjit_tests example_row_sums)
endif()
# The vendors' headers define many of the same names.
set_source_files_properties(daemon/backends/cuda_tables_test.cpp daemon/backends/hip_tables_test.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# A library that the tests have the daemon load. It cannot reach a sanitizer's static runtime.
function(kjit_test_module name)
  add_library(${name} MODULE support/${name}.cpp)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  target_compile_options(${name} PRIVATE -fno-sanitize=all)
  target_link_options(${name} PRIVATE -fno-sanitize=all LINKER:--as-needed)
  add_dependencies(kjit_tests ${name})
endfunction()

kjit_test_module(nfs_disguise)
if(KJIT_CUDA_INCLUDE_DIR)
  kjit_test_module(cuda_double)
  target_include_directories(cuda_double SYSTEM PRIVATE ${KJIT_CUDA_INCLUDE_DIR})
  target_link_options(cuda_double PRIVATE LINKER:-soname,libcuda.so.1)
  find_path(KJIT_CUPTI_INCLUDE_DIR cupti.h HINTS ${KJIT_CUDA_INCLUDE_DIR} PATH_SUFFIXES ../extras/CUPTI/include)
  if(KJIT_CUPTI_INCLUDE_DIR)
    kjit_test_module(cupti_double)
    target_include_directories(cupti_double SYSTEM PRIVATE ${KJIT_CUDA_INCLUDE_DIR} ${KJIT_CUPTI_INCLUDE_DIR})
  endif()
  find_path(KJIT_NVTX_INCLUDE_DIR nvtx3/nvToolsExt.h HINTS ${KJIT_CUDA_INCLUDE_DIR})
  if(KJIT_NVTX_INCLUDE_DIR)
    kjit_test_module(nvtx_calls)
    target_include_directories(nvtx_calls SYSTEM PRIVATE ${KJIT_NVTX_INCLUDE_DIR})
    target_link_libraries(nvtx_calls PRIVATE ${CMAKE_DL_LIBS})
  endif()
endif()
if(KJIT_HIP_INCLUDE_DIR)
  target_include_directories(kjit_tests SYSTEM PRIVATE ${KJIT_HIP_INCLUDE_DIR})
  target_compile_definitions(kjit_tests PRIVATE __HIP_PLATFORM_AMD__ KJIT_HAS_HIP_HEADERS)
endif()
if(KJIT_SMI_INCLUDE_DIR)
  kjit_test_module(rocm_smi_double)
  set_source_files_properties(support/rocm_smi_double.cpp daemon/backends/hip_tables_test.cpp
    PROPERTIES COMPILE_OPTIONS "${KJIT_SMI_OPTIONS}")
endif()

add_library(public_headers_test OBJECT sweep/public_headers_test.cpp)
target_link_libraries(public_headers_test PRIVATE kjit::client)
set_target_properties(public_headers_test PROPERTIES CXX_STANDARD 17)

# This links only if the thin client calls nothing that a folder after it defines.
if(NOT KJIT_SANITIZE AND NOT KJIT_FUZZ)  # a sanitizer's runtime is left undefined in a library
  add_library(thin_client_link_test MODULE $<TARGET_OBJECTS:kjit_thin_client>)
  target_link_libraries(thin_client_link_test PRIVATE kjit_thin_client)
  target_link_options(thin_client_link_test PRIVATE LINKER:--no-undefined)
endif()

gtest_discover_tests(kjit_tests TEST_FILTER "-Gpu*" NO_PRETTY_VALUES PROPERTIES TIMEOUT 300)
gtest_discover_tests(kjit_tests TEST_FILTER "Gpu*" NO_PRETTY_VALUES PROPERTIES TIMEOUT 300 LABELS gpu)

# Only scripts/release-check installs CUDA 12.
if(EXISTS ${toolchains}/cuda-12/.complete)
  gtest_discover_tests(kjit_tests TEST_FILTER "Compilers/*/cuda*:Nvrtc.*" TEST_PREFIX Nvrtc12. NO_PRETTY_VALUES
    PROPERTIES TIMEOUT 300 ENVIRONMENT KJIT_CUDA_PATH=${toolchains}/cuda-12)
endif()

# ROCm 7 needs a newer C library, so its tests use a copy of kjitd that is linked to that one.
if(EXISTS ${toolchains}/rocm-7/.complete AND NOT KJIT_SANITIZE)
  set(daemon_for_rocm_7 ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/kjitd-rocm-7)
  add_custom_command(OUTPUT ${daemon_for_rocm_7} DEPENDS kjitd
    COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:kjitd> ${daemon_for_rocm_7}
    COMMAND ${PROJECT_SOURCE_DIR}/scripts/unpack-rocm-7 ${toolchains}/rocm-7 ${daemon_for_rocm_7})
  add_custom_target(kjitd_for_rocm_7 ALL DEPENDS ${daemon_for_rocm_7})
endif()
if(TARGET kjitd_for_rocm_7 AND EXISTS ${toolchains}/cuda-12/.complete)
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/rocm_7.cmake "set_tests_properties(\${rocm_7_tests} PROPERTIES
    ENVIRONMENT \"KJIT_HIP_PATH=${toolchains}/rocm-7/usr;KJIT_DAEMON=${daemon_for_rocm_7}\")")
  gtest_discover_tests(kjit_tests TEST_FILTER "Compilers/*/hip:Hip.*:EmulatedGpu.*-*FromSmi" TEST_PREFIX Rocm7. NO_PRETTY_VALUES
    TEST_LIST rocm_7_tests PROPERTIES TIMEOUT 300)
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_BINARY_DIR}/rocm_7.cmake)
endif()

add_test(NAME Manual.LinksResolveAndEveryPageIsInTheIndex COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/check_links.py)

# A test of the configuration `full` runs only with `ctest -C full`, as in scripts/release-check.
# COST starts a long test early, so that it does not end the run with one core idle.
add_dependencies(kjit_tests bench_allclose)
set(mutate python3 ${PROJECT_SOURCE_DIR}/bench/mutation/run.py --bin ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} --backend host)
add_test(NAME Mutants.OneOfEachKindIsCaught COMMAND ${mutate} --one-of-each-kind)
add_test(NAME Mutants.NoneIsCalledCheckedAndOk COMMAND ${mutate} CONFIGURATIONS full)
set_tests_properties(Mutants.OneOfEachKindIsCaught Mutants.NoneIsCalledCheckedAndOk PROPERTIES TIMEOUT 900 COST 100)

add_dependencies(kjit_tests bench_serves)
add_test(NAME Bugs.NoneOfTheNormsIsServedWhereItShows
  COMMAND python3 ${PROJECT_SOURCE_DIR}/bench/bugs/run.py --bin ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} layernorm)
set_tests_properties(Bugs.NoneOfTheNormsIsServedWhereItShows PROPERTIES TIMEOUT 900 COST 100)

if(EXISTS ${toolchains}/pytorch/.complete)
  foreach(part exact libraries service)
    set(pytest ${toolchains}/pytorch/bin/python -B -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/cc/test_${part}.py)
    add_test(NAME Cc.${part} COMMAND ${pytest} -m "not full")
    set_tests_properties(Cc.${part} PROPERTIES TIMEOUT 900 COST 100 ENVIRONMENT KJIT_PROGRAMS=${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  endforeach()
  add_test(NAME Cc.slow CONFIGURATIONS full
    COMMAND ${toolchains}/pytorch/bin/python -B -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/cc -m full)
  set_tests_properties(Cc.slow PROPERTIES TIMEOUT 900 ENVIRONMENT KJIT_PROGRAMS=${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endif()

if(TARGET kjit_emulator AND EXISTS ${toolchains}/pytorch/.complete)
  foreach(part dialect hazards instructions matrices shipped_kernels sweeps)
    set(pytest ${toolchains}/pytorch/bin/python -B -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/emulator/test_${part}.py)
    add_test(NAME Emulator.${part} COMMAND ${pytest} -m "not full")
    add_test(NAME Rocm7.Emulator.${part} COMMAND ${CMAKE_COMMAND} -E env KJIT_TEST_ROCM=7 ${pytest} CONFIGURATIONS full)
    set_tests_properties(Emulator.${part} Rocm7.Emulator.${part}
      PROPERTIES TIMEOUT 3000 COST 100 ENVIRONMENT KJIT_PROGRAMS=${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  endforeach()
endif()

function(kjit_install_test way)
  add_test(NAME Install.${way} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install/check.sh ${PROJECT_BINARY_DIR} ${way} ${ARGN})
  set_tests_properties(Install.${way} PROPERTIES LABELS install SKIP_RETURN_CODE 77 TIMEOUT 1500 RESOURCE_LOCK install)
endfunction()

foreach(way moved bundle nvcc)
  kjit_install_test(${way})
endforeach()
kjit_install_test(package CONFIGURATIONS full)
foreach(way checkout fetched wheel)  # these build kjit again, with every core
  kjit_install_test(${way} CONFIGURATIONS full)
  set_tests_properties(Install.${way} PROPERTIES RUN_SERIAL ON)
endforeach()
add_test(NAME Python.Wheel COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/python/run.sh ${PROJECT_BINARY_DIR})
set_tests_properties(Python.Wheel PROPERTIES LABELS "install;python" TIMEOUT 1500 COST 200)
