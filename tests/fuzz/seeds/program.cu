// Host and device code of each kind that stripping tells apart.
#ifndef TILE
#define TILE 16
#endif
#define BOTH __host__ __device__
#define CHECK(call) \
  if ((call) != 0) fprintf(stderr, __FILE__)

namespace lib::inner {
template <class T>
struct Traits {};
template <>
struct Traits<float> final : Base {
  Traits() : width{4} { cudaMalloc(&data, 1'024); }
  BOTH bool operator<(const Traits& other) const;
  static constexpr cublasStatus_t status = {};
  int width, *data;
};
}  // namespace lib::inner

extern "C" {
typedef void (*Callback)(int);
enum Mode { fast };
}
static std::vector<float> x(100);
DECLARE(thing)

template <int N, class T = float>
__global__ void __launch_bounds__(256) k(T* __restrict__ out, const T in[], int n) {
#pragma unroll
  for (int i = 0; i < N; ++i) out[i] = in[n] * block_size_x + '}';
}

#if 0
void never( {
#else
int main() {
#endif
k<4><<<1, 32>>>(nullptr, R"x(})x", 1); /* } */
}
