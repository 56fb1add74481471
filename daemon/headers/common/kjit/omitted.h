#pragma once

// Takes the place of a header that only host code needs. Programs rely on such a header to bring in
// these.
#include <cuda.h>
#include <cuda_runtime.h>
