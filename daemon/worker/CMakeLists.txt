kjit_folder(kjit_worker
  SOURCES compile_worker.cpp device_worker.cpp inbox.cpp session.cpp worker.cpp
  USES base protocol cache runtime daemon/compile daemon/device daemon/measure daemon/backends)
target_link_libraries(kjit_worker PRIVATE Threads::Threads)
