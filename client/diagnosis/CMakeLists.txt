kjit_folder(kjit_diagnosis
  SOURCES choice.cpp disassembly.cpp explanation.cpp foreground.cpp ncu.cpp
  USES base protocol runtime client/src client/expr client/spec client/plan client/results client/engine
    client/report)
target_link_libraries(kjit_diagnosis PRIVATE kjit_fmt)
