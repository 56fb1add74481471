add_library(kjit_cache STATIC
  binary_store.cpp compression.cpp database.cpp file_observer.cpp fingerprint.cpp manifest.cpp
  measurement_store.cpp redis.cpp remote_store.cpp schemas.cpp)
target_link_libraries(kjit_cache
  PUBLIC kjit_base
  PRIVATE kjit_dep::hiredis kjit_dep::sqlite kjit_dep::xxhash kjit_dep::zstd Threads::Threads ${CMAKE_DL_LIBS})
kjit_share_headers(kjit_cache PUBLIC)
