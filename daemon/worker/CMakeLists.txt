kjit_folder(kjit_worker
  SOURCES builder.cpp compile_worker.cpp device_worker.cpp inbox.cpp session.cpp worker.cpp
  USES base protocol cache runtime cxx daemon/compile daemon/host_code daemon/device daemon/measure
    daemon/backends)
target_link_libraries(kjit_worker PRIVATE Threads::Threads)
