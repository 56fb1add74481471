kjit_folder(kjit_timing
  SOURCES decision.cpp peaks.cpp race.cpp screening.cpp
  USES base protocol runtime cxx client spec/expr spec/data spec/file spec/plan op sweep/results
    sweep/compile)
