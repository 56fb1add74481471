#pragma once

#include <kjit/small_float.h>

using __nv_bfloat16 = kjit_emulated::Small<kjit::narrow::Bf16, unsigned short>;
using __nv_bfloat162 = kjit_emulated::Pair<__nv_bfloat16>;
using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;

KJIT_SMALL_FLOAT_INTRINSICS(__nv_bfloat16, __nv_bfloat162, bfloat16, bfloat162)
