kjit_folder(kjit_client
  SOURCES buffer.cpp client.cpp daemon_link.cpp daemon_start.cpp device.cpp device_link.cpp
    kernel.cpp targets.cpp tuned.cpp winner_record.cpp
  USES base protocol runtime)
target_include_directories(kjit_client PUBLIC ../include)
target_compile_features(kjit_client INTERFACE cxx_std_17)
target_compile_definitions(kjit_client PRIVATE
  KJIT_BUILT_DAEMON="$<TARGET_FILE:kjitd>" KJIT_LIB_TO_BIN="${KJIT_LIB_TO_PREFIX}/bin")
if(NOT PROJECT_IS_TOP_LEVEL)
  add_dependencies(kjit_client kjitd)  # so that building only a program of yours is enough
endif()
target_link_libraries(kjit_client PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
