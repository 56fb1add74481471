kjit_folder(kjit_policy
  SOURCES cxx.cpp header.cpp header_launch.cpp nearest.cpp policy.cpp untuned_loss.cpp
  USES base protocol client/expr client/spec client/plan client/results)
target_link_libraries(kjit_policy PRIVATE kjit_fmt)
