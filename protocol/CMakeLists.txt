add_custom_command(
  OUTPUT kjit_generated.h
  COMMAND ${KJIT_FLATC} --cpp --scoped-enums ${CMAKE_CURRENT_SOURCE_DIR}/kjit.fbs
  DEPENDS kjit.fbs)

add_library(kjit_protocol STATIC channel.cpp codec.cpp endpoint.cpp messages.cpp kjit_generated.h)
target_include_directories(kjit_protocol PUBLIC include)
target_include_directories(kjit_protocol SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(kjit_protocol PUBLIC kjit_base PRIVATE kjit_dep::flatbuffers Boost::headers)
kjit_share_headers(kjit_protocol PUBLIC)
