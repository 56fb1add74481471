kjit_folder(kjit_wrap
  SOURCES ahead.cpp remembered.cpp wrap.cpp
  USES base protocol cache client tools/cc)
