if(KJIT_FUZZ)
  add_compile_options(-O1 -gline-tables-only -D_GLIBCXX_ASSERTIONS
    -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
elseif(KJIT_SANITIZE)
  # Workers get a filtered environment and no terminal, so the options are built into each program.
  # The runtimes are static because GCC's shared UBSan ignores log_path beside ASan.
  set(findings ${PROJECT_BINARY_DIR}/findings/process)
  file(CONFIGURE OUTPUT sanitizer_options.cpp CONTENT [[
extern "C" const char* __asan_default_options() { return "log_path=@findings@:handle_abort=1"; }
extern "C" const char* __ubsan_default_options() { return "log_path=@findings@:print_stacktrace=1"; }
extern "C" const char* __tsan_default_options() { return "log_path=@findings@"; }
]])
  add_library(kjit_sanitizer_options OBJECT ${PROJECT_BINARY_DIR}/sanitizer_options.cpp)
  add_compile_options(-D_GLIBCXX_ASSERTIONS -fsanitize=${KJIT_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${KJIT_SANITIZE} -static-libasan -static-libubsan -static-libtsan)
  # A sanitizer wraps dlopen, so hipRTC seeks its compiler on the program's path and not on its own.
  add_link_options(LINKER:-rpath,${PROJECT_BINARY_DIR}/toolchains/hip/lib)
  if(KJIT_SANITIZE STREQUAL thread)
    add_compile_options(-Wno-tsan)  # of fences in Asio, whose handlers also pass through a mutex
  endif()
endif()
