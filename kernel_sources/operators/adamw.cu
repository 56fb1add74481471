#include "halves.cuh"

struct Settings {
  float rate, beta1, beta2, epsilon, decay;
  int step;  // from 1
};

// One step on fp16 weights with f32 moments. A thread takes four elements, and the count is a
// multiple of that.
__global__ void adamw(__half* weights, float4* means, float4* variances, const __half* gradients,
                      Settings settings, int count) {
  const size_t index = thread_index();
  if (4 * index >= count) return;
  Floats<4> weight = Floats<4>::load(weights + 4 * index);
  const Floats<4> gradient = Floats<4>::load(gradients + 4 * index);
  float4 mean = means[index];
  float4 variance = variances[index];
  const auto& [rate, beta1, beta2, epsilon, decay, step] = settings;
  const float mean_bias = 1 - __powf(beta1, step);
  const float variance_bias = 1 - __powf(beta2, step);
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    float& m = (&mean.x)[i];
    float& v = (&variance.x)[i];
    m = beta1 * m + (1 - beta1) * gradient[i];
    v = beta2 * v + (1 - beta2) * gradient[i] * gradient[i];
    weight[i] -=
        rate * (__fdividef(m, mean_bias * (sqrtf(__fdividef(v, variance_bias)) + epsilon)) +
                decay * weight[i]);
  }
  weight.store(weights + 4 * index);
  means[index] = mean;
  variances[index] = variance;
}
