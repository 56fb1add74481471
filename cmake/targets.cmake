add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion)
# GCC 12 sees overlapping copies in std::string's operator+ where there are none.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
if(KJIT_WERROR)
  add_compile_options(-Werror)
endif()

# Lets `target`, and whatever links it, include this folder's headers as "folder/name.hpp".
# The source root is on no include path, so a folder can use only the folders that it links.
function(kjit_share_headers target scope)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  set(view ${PROJECT_BINARY_DIR}/views/${folder})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${view}/${folder} SYMBOLIC)
  target_include_directories(${target} ${scope} ${view})
endfunction()

# A program that runs wherever the C library is as new. kjitd needs this: a process holds one
# shared libstdc++, and the ROCm from conda-forge needs its own, newer one.
function(kjit_program target)
  add_executable(${target} ${ARGN})
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc)
  target_link_libraries(${target} PRIVATE $<TARGET_NAME_IF_EXISTS:kjit_sanitizer_options>)
endfunction()
