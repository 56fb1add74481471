#include "runtime/shared_object.hpp"

#include <dlfcn.h>

#include "base/text.hpp"
#include "kjit/error.hpp"

namespace kjit::runtime {

SharedObject::SharedObject(const std::string& binary)
    : file_(memory_file(binary)), handle_(::dlopen(path().c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ != nullptr) return;
  const std::string reason = replace_all(::dlerror(), path() + ": ", "");
  throw Error(ErrorCode::launch_error,
              reason + (reason.starts_with("undefined symbol")
                            ? "; add the library that defines it to the options, as in -lcublas"
                            : ""));
}

SharedObject::~SharedObject() {
  ::dlclose(handle_);
  // The loader identifies a library by its path, which here contains the descriptor's number. If
  // the library stays loaded, leak the descriptor. Reusing its number would silently load this
  // library in place of another.
  if (::dlopen(path().c_str(), RTLD_NOW | RTLD_NOLOAD) != nullptr) file_.release();
}

void* SharedObject::symbol(const char* name) const { return ::dlsym(handle_, name); }

}  // namespace kjit::runtime
