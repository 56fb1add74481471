#pragma once

// The real header brings these in, and programs rely on that.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
