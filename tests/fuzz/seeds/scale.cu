// `kjit compile -o` makes scale.cubin (sm_90) and scale.hsaco (gfx942) from this.
extern "C" __global__ void scale(float* y, float by, int n) {
  __shared__ float staged[32];
  staged[threadIdx.x] = y[threadIdx.x];
  __syncthreads();
  y[threadIdx.x] = by * staged[n];
}
