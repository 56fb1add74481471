#pragma once

// Takes the place of a header of PyTorch or pybind11.
#include <kjit/omitted.h>
#include <torch/version.h>
#ifndef __HIP__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif

namespace c10 {}
namespace at {
using namespace c10;
}
namespace torch {
using namespace at;
}
namespace pybind11 {}
