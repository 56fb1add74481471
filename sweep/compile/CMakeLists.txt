kjit_folder(kjit_sweep_compile
  SOURCES code_digests.cpp compile_stage.cpp compiled_kernels.cpp file_versions.cpp
  USES base protocol runtime cxx client spec/expr spec/data spec/file spec/plan op sweep/results)
