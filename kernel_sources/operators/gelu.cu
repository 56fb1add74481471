// GELU in its tanh form, which is x times a sigmoid. A thread takes eight elements, and the count
// is a multiple of that.
#include "halves.cuh"

constexpr float linear = 1.5957691216f;  // 2 * sqrt(2 / pi)
constexpr float cubic = linear * 0.044715f;

__device__ inline float gate(float x) {
  return __fdividef(1, 1 + __expf(-x * (linear + cubic * x * x)));
}

__global__ void gelu_forward(__half* y, const __half* x, int count) {
  const size_t first = 8 * thread_index();
  if (first >= count) return;
  Floats<> values = Floats<>::load(x + first);
#pragma unroll
  for (float& value : values.values) value *= gate(value);
  values.store(y + first);
}

__global__ void gelu_backward(__half* dx, const __half* dy, const __half* x, int count) {
  const size_t first = 8 * thread_index();
  if (first >= count) return;
  const Floats<> inputs = Floats<>::load(x + first);
  Floats<> gradients = Floats<>::load(dy + first);
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    const float open = gate(inputs[i]);
    gradients[i] *=
        open + inputs[i] * open * (1 - open) * (linear + 3 * cubic * inputs[i] * inputs[i]);
  }
  gradients.store(dx + first);
}
