kjit_folder(kjit_host_code
  SOURCES adapter.cpp host_code.cpp host_headers.cpp needed_code.cpp stripper.cpp
  USES base protocol cache runtime cxx daemon/compile)
