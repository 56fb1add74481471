#pragma once

#include <string>

#include "runtime/driver.hpp"
#include "runtime/shared_object.hpp"

namespace kjit::runtime {

// A host function of the user's that queues kernels itself. daemon/compile/launcher.hpp builds it.
class Launcher : public Function {
 public:
  Launcher(const std::string& binary, KernelInfo info);

  void launch(const Geometry& geometry, Arguments& arguments, Stream stream) override;

 protected:
  const SharedObject& library() const { return library_; }

 private:
  SharedObject library_;
  const char* (*launch_)(void** arguments, void* stream);
};

}  // namespace kjit::runtime
