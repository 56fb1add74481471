#pragma once

#include <memory>
#include <string>

#include "runtime/driver.hpp"

namespace kjit::runtime {

// A function in a user's shared object: extern "C" int entry(void** arguments, void* stream).
std::unique_ptr<Function> load_library_function(const std::string& library,
                                                const std::string& entry);

}  // namespace kjit::runtime
