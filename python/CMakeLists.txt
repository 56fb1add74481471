# The extension module, and the wheel's built files: the install component `wheel`.
if(NOT SKBUILD)  # the tests' build stands in for pip, with the tools that scripts/setup installs
  set(Python_EXECUTABLE ${toolchains}/wheel/bin/python)
  set(SKBUILD_SABI_COMPONENT Development.SABIModule)
  file(GLOB site_packages ${toolchains}/wheel/lib/python3.*/site-packages)
  set(nanobind_DIR ${site_packages}/nanobind/cmake)
  # CMake 3.25's own FindPython does not know the stable ABI.
  list(APPEND CMAKE_MODULE_PATH ${site_packages}/scikit_build_core/resources/find_python)
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)
# DLPack's makers ship its header in this package. Debian's is too old for the exchange API.
execute_process(
  COMMAND ${Python_EXECUTABLE} -c
    "from importlib.metadata import distribution; print(distribution('apache-tvm-ffi').locate_file('tvm_ffi/include'))"
  OUTPUT_VARIABLE dlpack_include OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

nanobind_add_module(kjit_python STABLE_ABI NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS
  binding/arguments.cpp binding/background.cpp binding/contents.cpp binding/errors.cpp binding/functions.cpp
  binding/kernel.cpp binding/kernel_parameters.cpp
  binding/module.cpp binding/op.cpp binding/owed_sweep.cpp binding/planned_launch.cpp binding/planner.cpp binding/prepared.cpp
  binding/repeated_call.cpp binding/results.cpp binding/sweep.cpp
  binding/sweep_writer.cpp binding/tensors.cpp binding/torch_flags.cpp)
set_target_properties(kjit_python PROPERTIES OUTPUT_NAME _core)
get_target_property(libraries kjit_python LINK_LIBRARIES)
list(FILTER libraries INCLUDE REGEX "^nanobind")
target_compile_options(${libraries} PRIVATE -w)
kjit_may_include(kjit_python python/binding)
kjit_use_folders(kjit_python base protocol runtime client spec/expr spec/data spec/file cxx spec/plan
  sweep/results sweep/export op sweep/compile sweep/check sweep/probe sweep/timing sweep/store sweep/run sweep/winners tools/report)
target_include_directories(kjit_python SYSTEM PRIVATE ${dlpack_include})
target_link_libraries(kjit_python PRIVATE Boost::headers nlohmann_json::nlohmann_json)
target_compile_definitions(kjit_python PRIVATE KJIT_VERSION="${PROJECT_VERSION}")
# The interpreter may have loaded an older libstdc++, as conda's do.
target_link_options(kjit_python PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL)

add_library(kjit_python_worker MODULE worker.cpp)
set_target_properties(kjit_python_worker PROPERTIES OUTPUT_NAME kjit_worker
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/kjit)
kjit_use_folders(kjit_python_worker runtime daemon/device daemon/worker)
target_link_options(kjit_python_worker PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL)

set(only_in_wheel COMPONENT wheel EXCLUDE_FROM_ALL)
install(TARGETS kjit_python DESTINATION kjit ${only_in_wheel})
install(TARGETS kjit kjitd DESTINATION kjit/bin ${only_in_wheel})
install(TARGETS kjit_injected kjit_trace kjit_wrap_hook kjit_python_worker DESTINATION kjit/lib/kjit ${only_in_wheel})
install(DIRECTORY ../kernel_sources DESTINATION kjit/share/kjit ${only_in_wheel})
add_dependencies(kjit_python kjit kjit_python_worker)
