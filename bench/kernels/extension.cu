// A PyTorch extension with one small kernel.
#include <torch/extension.h>

template <int UNROLL, class Scalar>
__global__ void scale(Scalar* y, float factor) {
  y += (blockIdx.x * blockDim.x + threadIdx.x) * UNROLL;
  for (int i = 0; i < UNROLL; ++i) y[i] = factor * y[i];
}

void scale_in_place(torch::Tensor y, float factor) {
  scale<4><<<y.numel() / 512, 128>>>(y.data_ptr<at::BFloat16>(), factor);
}

PYBIND11_MODULE(scaling, module) { module.def("scale", &scale_in_place); }
