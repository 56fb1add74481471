#pragma once

// What a kernel may take from the C and C++ libraries. NVRTC and hipRTC have neither.
#include <kjit/std_c.h>
#ifndef KJIT_HAS_CUDA_STD
#include <kjit/std_limits.h>
#include <kjit/std_type_traits.h>
#include <kjit/std_utility.h>
#endif
