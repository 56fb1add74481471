template <int VARIANT>
__global__ void many(int* y, int argument) {
  y[threadIdx.x] = VARIANT + argument;
}
