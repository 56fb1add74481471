kjit_folder(kjit_op
  SOURCES bundle.cpp bundled_winners.cpp call.cpp catalog.cpp device_state.cpp dispatcher.cpp
    loaded_kernel.cpp op.cpp runner.cpp shape_rules.cpp
  USES base protocol runtime client/src client/expr client/spec client/plan client/results
    client/policy)
target_link_libraries(kjit_op PRIVATE kjit_fmt nlohmann_json::nlohmann_json ZLIB::ZLIB)
