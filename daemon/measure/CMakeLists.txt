kjit_folder(kjit_measure
  SOURCES checker.cpp context.cpp copies.cpp energy.cpp inspector.cpp late_producer.cpp recheck.cpp rotation.cpp rounds.cpp
    sampler.cpp timer.cpp
  USES base protocol runtime daemon/device)
kjit_may_include(kjit_measure daemon/headers)
