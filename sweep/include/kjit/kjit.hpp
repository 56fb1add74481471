#pragma once

// The whole client library. It needs C++17 and nothing but the standard library.
#include "kjit/argument.hpp"
#include "kjit/buffer.hpp"
#include "kjit/client.hpp"
#include "kjit/device.hpp"
#include "kjit/kernel.hpp"
#include "kjit/numbers.hpp"
#include "kjit/op.hpp"
