kjit_folder(kjit_results
  SOURCES controls.cpp json_members.cpp json_stream.cpp recording.cpp result_spool.cpp results.cpp
    results_format.cpp results_json.cpp shared_shapes.cpp statistics.cpp ties.cpp verdict.cpp winners.cpp
  USES base protocol cxx spec/expr spec/file spec/plan op)
target_include_directories(kjit_results PUBLIC ../include)
target_link_libraries(kjit_results PRIVATE Boost::headers ZLIB::ZLIB nlohmann_json::nlohmann_json)
