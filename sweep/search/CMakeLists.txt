kjit_folder(kjit_search
  SOURCES problem_search.cpp search.cpp surrogate.cpp warm_start.cpp
  USES base protocol runtime cxx client spec/expr spec/data spec/file spec/plan op sweep/results
    sweep/store)
target_link_libraries(kjit_search PRIVATE Eigen3::Eigen)
