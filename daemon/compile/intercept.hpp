#pragma once

// No compiler reports the look-ups that failed, and NVRTC does not even report the files that it
// read. So intercept.cpp replaces the C library's open, fopen and stat, and asks this function
// about every path. kjitd links it for the compilers that it loads, and the host back end preloads
// it into the compiler that it runs.
namespace kjit::compile {

enum class FileAccess : char { stat = 's', open = 'o' };

// The path to use in place of `path`, valid until the next call. An empty path makes the access
// fail as for a missing file.
const char* redirect(const char* path, FileAccess access) noexcept;

}  // namespace kjit::compile
