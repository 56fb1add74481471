add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion)
# GCC 12 sees overlapping copies in std::string's operator+ where there are none.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
# It also takes the inactive members of a moved std::variant for uninitialised.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
# All code is position-independent, but none of it is meant to be interposed.
add_compile_options(-fno-semantic-interposition)
# A unity build makes a folder one object. This lets an optimised program leave out part of it.
add_compile_options("$<$<NOT:$<CONFIG:None,Debug>>:-ffunction-sections;-fdata-sections>")
if(KJIT_WERROR)
  add_compile_options(-Werror)
endif()

# The source root is on no include path. Instead each folder has a "view": a directory that holds a
# link to that folder alone, at its path from the root. So a target can include a folder's headers,
# as "spec/plan/space.hpp", only if it is given that folder's view.
function(kjit_view_of folder result)
  string(MAKE_C_IDENTIFIER ${folder} name)
  set(view ${PROJECT_BINARY_DIR}/views/${name})
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY ${view}/${parent})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${view}/${folder} SYMBOLIC)
  set(${result} ${view} PARENT_SCOPE)
endfunction()

function(kjit_may_include target)
  foreach(folder IN LISTS ARGN)
    kjit_view_of(${folder} view)
    target_include_directories(${target} PRIVATE ${view})
  endforeach()
endfunction()

# kjit_use_folders(TARGET FOLDER...) links each folder's library, and lets TARGET include its
# headers. A folder must have been added already, so folders cannot form a cycle.
function(kjit_use_folders target)
  foreach(folder IN LISTS ARGN)
    get_property(library GLOBAL PROPERTY kjit_library_of_${folder})
    if(NOT library)
      message(FATAL_ERROR "${target} may not use ${folder}/, which does not come before it")
    endif()
    target_link_libraries(${target} PUBLIC ${library})
    kjit_may_include(${target} ${folder})
  endforeach()
endfunction()

# kjit_folder(TARGET SOURCES file... [USES folder...]) makes the current folder a library. Its public
# headers, if it has any, are in include/, and reach whatever links it directly or not.
function(kjit_folder target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
  cmake_path(RELATIVE_PATH CMAKE_CURRENT_SOURCE_DIR BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE folder)
  add_library(${target} STATIC ${arg_SOURCES})
  kjit_may_include(${target} ${folder})
  kjit_use_folders(${target} ${arg_USES})
  target_link_options(${target} INTERFACE $<HOST_LINK:LINKER:--gc-sections>)
  if(IS_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/include)
    target_include_directories(${target} PUBLIC include)
  endif()
  set_property(GLOBAL PROPERTY kjit_library_of_${folder} ${target})
  set_property(GLOBAL APPEND PROPERTY kjit_folders ${folder})
endfunction()

# kjit_embed(TARGET NAME [name path]...) builds files into TARGET. It can then include
# "embedded/NAME.hpp", in which kjit::embedded::NAME is an array of names with their contents.
function(kjit_embed target name)
  set(header ${CMAKE_CURRENT_BINARY_DIR}/generated/embedded/${name}.hpp)
  set(paths ${ARGN})
  list(FILTER paths INCLUDE REGEX "^[/$]")
  add_custom_command(
    OUTPUT ${header}
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=${header} -DNAME=${name} "-DFILES=${ARGN}"
            -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    DEPENDS ${paths} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    VERBATIM)
  target_sources(${target} PRIVATE ${header})
  target_include_directories(${target} SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
endfunction()

# A program that runs wherever the C library is as new. kjitd needs this: a process holds one
# shared libstdc++, and the ROCm from conda-forge needs its own, newer one.
function(kjit_program target)
  add_executable(${target} ${ARGN})
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc)
  target_link_libraries(${target} PRIVATE $<TARGET_NAME_IF_EXISTS:kjit_sanitizer_options>)
endfunction()
