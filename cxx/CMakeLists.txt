kjit_folder(kjit_cxx
  SOURCES declarations.cpp launches.cpp lexer.cpp outline.cpp signatures.cpp struct_layout.cpp
    tokens.cpp
  USES base)
