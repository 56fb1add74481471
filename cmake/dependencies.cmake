# scripts/setup installs all of these. Each but zlib is linked statically or used as headers alone.

find_package(Threads REQUIRED)
set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS context)
find_package(CLI11 CONFIG REQUIRED)
find_package(Eigen3 3.4 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(ZLIB REQUIRED)  # shared, since Debian's static one cannot go into a shared library
find_program(KJIT_FLATC flatc REQUIRED)

# kjit_dependency(NAME HEADER [LIBRARY...]) defines the target kjit_dep::NAME.
function(kjit_dependency name header)
  find_path(KJIT_${name}_INCLUDE ${header} REQUIRED)
  add_library(kjit_dep::${name} INTERFACE IMPORTED GLOBAL)
  target_include_directories(kjit_dep::${name} INTERFACE ${KJIT_${name}_INCLUDE})
  foreach(library IN LISTS ARGN)
    find_library(KJIT_LIB_${library} NAMES lib${library}.a ${library} REQUIRED)
    target_link_libraries(kjit_dep::${name} INTERFACE ${KJIT_LIB_${library}})
  endforeach()
endfunction()

kjit_dependency(flatbuffers flatbuffers/flatbuffers.h)
kjit_dependency(xxhash_headers xxhash.h)
kjit_dependency(xxhash xxhash.h xxhash)
kjit_dependency(sqlite sqlite3.h sqlite3)
kjit_dependency(hiredis hiredis/hiredis.h hiredis)
kjit_dependency(zstd zstd.h zstd)
kjit_dependency(toml toml++/toml.h)
kjit_dependency(spdlog spdlog/spdlog.h)
kjit_dependency(fmt_headers fmt/core.h)
target_compile_definitions(kjit_dep::spdlog INTERFACE SPDLOG_FMT_EXTERNAL)

add_library(kjit_fmt STATIC cmake/fmt_instances.cpp)
target_link_libraries(kjit_fmt PUBLIC kjit_dep::fmt_headers)
# A namespace of its own, so that it cannot clash with the fmt of a program that links kjit.
target_compile_definitions(kjit_fmt PUBLIC
  "FMT_BEGIN_NAMESPACE=namespace fmt { inline namespace for_kjit {" "FMT_END_NAMESPACE=}}")
