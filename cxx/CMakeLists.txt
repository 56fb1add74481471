kjit_folder(kjit_cxx
  SOURCES declarations.cpp lexer.cpp outline.cpp signatures.cpp
  USES base)
