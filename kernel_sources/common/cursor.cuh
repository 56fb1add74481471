#pragma once

// A place in a ring of stages, with the parity of the lap that it is on.
template <int STAGES>
struct Cursor {
  int stage = 0;
  unsigned parity = 0;

  __device__ void advance() {
    if (++stage == STAGES) stage = 0, parity ^= 1;
  }
};
