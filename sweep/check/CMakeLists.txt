kjit_folder(kjit_check
  SOURCES buffer_cache.cpp buffers.cpp checker.cpp criteria.cpp mismatch.cpp reference.cpp
    sanitizer.cpp scratch_probe.cpp workspace.cpp
  USES base protocol runtime cxx client spec/expr spec/data spec/file spec/plan op sweep/results
    sweep/compile)
