kjit_folder(kjit_check
  SOURCES checking.cpp criteria.cpp mismatch.cpp sanitizer.cpp workspace.cpp
  USES base protocol runtime cxx client spec/expr spec/data spec/file spec/plan op sweep/results
    sweep/compile)
