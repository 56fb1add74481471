kjit_folder(kjit_search
  SOURCES problem_search.cpp search.cpp surrogate.cpp
  USES base protocol client/expr client/spec client/plan client/results)
target_link_libraries(kjit_search PRIVATE Eigen3::Eigen)
