# GCC 12 takes the inactive members of a moved std::variant for uninitialised.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)

foreach(folder src expr spec plan results policy op search engine report cluster init capture diagnosis smoke cli)
  add_subdirectory(${folder})
endforeach()
