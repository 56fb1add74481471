#pragma once

#include <memory>
#include <string>

#include "daemon/device/device.hpp"

namespace kjit::backends::cuda {

// A GEMM of "cublas" or "cublaslt", as an arm. docs/reference/sweep-files.md has its entries and
// arguments.
std::unique_ptr<device::Function> load_cublas(device::Device& device, const std::string& library,
                                              const std::string& entry);

}  // namespace kjit::backends::cuda
