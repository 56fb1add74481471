kjit_folder(kjit_init
  SOURCES launch_sites.cpp skeleton.cpp source_outline.cpp
  USES base cxx spec/expr spec/file)
