kjit_folder(kjit_host_code
  SOURCES adapted_program.cpp adapter.cpp host_code.cpp host_headers.cpp needed_code.cpp remedies.cpp
    stripper.cpp symptoms.cpp
  USES base protocol cache runtime cxx daemon/compile)
