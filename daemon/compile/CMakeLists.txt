kjit_folder(kjit_compile
  SOURCES adapter.cpp builder.cpp compiler.cpp diagnostics.cpp file_tracker.cpp host_code.cpp
    host_headers.cpp installations.cpp kernel_headers.cpp launcher.cpp needed_code.cpp outline.cpp
    request.cpp sources.cpp stripper.cpp
  USES base protocol cache runtime)
target_link_libraries(kjit_compile PRIVATE kjit_fmt)

# The contents of these headers are part of every fingerprint, so any edit to one, even to a comment,
# makes users compile and measure everything again.
set(folder ${PROJECT_SOURCE_DIR}/daemon/headers)
set(embedded
  common/kjit/narrow_float.hpp ${PROJECT_SOURCE_DIR}/base/include/kjit/narrow_float.hpp
  host/kjit/abi.h ${PROJECT_SOURCE_DIR}/runtime/host/abi.h)
file(GLOB_RECURSE headers RELATIVE ${folder} CONFIGURE_DEPENDS ${folder}/*.h ${folder}/*.cuh)
foreach(header IN LISTS headers)
  list(APPEND embedded ${header} ${folder}/${header})
endforeach()
kjit_embed(kjit_compile kernel_headers ${embedded})
