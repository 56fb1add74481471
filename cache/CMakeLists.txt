kjit_folder(kjit_cache
  SOURCES binary_store.cpp compression.cpp database.cpp file_observer.cpp fingerprint.cpp
    manifest.cpp measurement_store.cpp redis.cpp remote_store.cpp schemas.cpp
  USES base)
target_link_libraries(kjit_cache PRIVATE
  kjit_dep::hiredis kjit_dep::sqlite kjit_dep::xxhash kjit_dep::zstd Threads::Threads ${CMAKE_DL_LIBS})
