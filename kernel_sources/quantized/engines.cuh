#pragma once

// An engine multiplies STEPS of a warp's decoded weights, from step `first` of a group, by BM rows
// of activations in shared memory. The products replace `sums`, or with ADD are added to them.

#include "../common/async_copy.cuh"
#include "../common/vector.cuh"
#include "fp8.cuh"
#include "fragments.cuh"

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#include "../common/wgmma.cuh"

// Only the 16-bit types can be transposed, and so must say that they are not.
#define WGMMA(ROWS, COUNT, REST, DEPTH, A, B, END)                             \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #ROWS DEPTH ".f32." A "." B \
               " {" WGMMA_NAMES_##COUNT "}, " REST ", 1, 1" END                \
               : WGMMA_SUMS_##COUNT(d)                                         \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "n"(int(ADD)))
#define WGMMA_OF_ANY_WIDTH(...)                                                       \
  if constexpr (N == 8) WGMMA(8, 4, "{%4,%5,%6,%7}, %8, %9", __VA_ARGS__);            \
  if constexpr (N == 16) WGMMA(16, 8, "{%8,%9,%10,%11}, %12, %13", __VA_ARGS__);      \
  if constexpr (N == 32) WGMMA(32, 16, "{%16,%17,%18,%19}, %20, %21", __VA_ARGS__);   \
  if constexpr (N == 48) WGMMA(48, 24, "{%24,%25,%26,%27}, %28, %29", __VA_ARGS__);   \
  if constexpr (N == 64) WGMMA(64, 32, "{%32,%33,%34,%35}, %36, %37", __VA_ARGS__);   \
  if constexpr (N == 80) WGMMA(80, 40, "{%40,%41,%42,%43}, %44, %45", __VA_ARGS__);   \
  if constexpr (N == 96) WGMMA(96, 48, "{%48,%49,%50,%51}, %52, %53", __VA_ARGS__);   \
  if constexpr (N == 112) WGMMA(112, 56, "{%56,%57,%58,%59}, %60, %61", __VA_ARGS__); \
  if constexpr (N == 128) WGMMA(128, 64, "{%64,%65,%66,%67}, %68, %69", __VA_ARGS__);

// Hopper's, for four warps together. It runs on until `wgmma_wait`. With fp8 it keeps fewer bits
// than f32 while it adds, which is one reason to leave it every group.
template <Operand TYPE, int BM>
struct WgmmaEngine {
  // Covers ROWS with the fewest instructions, since each one reads `a` again.
  template <bool ADD, int ROWS>
  __device__ static void issue(float* d, const StepWords& a, unsigned long long b) {
    constexpr int N = ROWS < 128 ? ROWS : 128;
    if constexpr (TYPE == Operand::e4m3) {
      WGMMA_OF_ANY_WIDTH("k32", "e4m3", "e4m3", ";")
    }
    if constexpr (TYPE == Operand::e5m2) {
      WGMMA_OF_ANY_WIDTH("k32", "e5m2", "e4m3", ";")
    }
    if constexpr (TYPE == Operand::f16) {
      WGMMA_OF_ANY_WIDTH("k16", "f16", "f16", ", 0;")
    }
    if constexpr (TYPE == Operand::bf16) {
      WGMMA_OF_ANY_WIDTH("k16", "bf16", "bf16", ", 0;")
    }
    if constexpr (ROWS > N) issue<ADD, ROWS - N>(d + N / 2, a, advance(b, N * line_bytes));
  }

  template <int STEPS, bool ADD>
  __device__ static void start(Sums<BM>& sums, StepWords* words, const unsigned char* rows,
                               int first) {
    const unsigned long long b = swizzled_matrix(rows);
    const auto matrix = [&](int step) { return advance(b, activation_offset<BM>(0, step, 0)); };
#pragma unroll
    for (int i = 0; i < STEPS; ++i) pin(words[first + i]);
    wgmma_fence();
    issue<ADD, BM>(sums, words[first], matrix(first));
#pragma unroll
    for (int i = 1; i < STEPS; ++i) issue<true, BM>(sums, words[first + i], matrix(first + i));
    wgmma_commit();
  }
};
#endif

#if __CUDA_ARCH__ >= 800

template <Operand TYPE>
constexpr bool has_matrix_cores = width_of<TYPE> == 2 || __CUDA_ARCH__ >= 890;

#define MMA(DEPTH, A, B)                                           \
  asm("mma.sync.aligned.m16n8" DEPTH ".row.col.f32." A "." B       \
      ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])             \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

// NVIDIA's tensor cores, a warp at a time.
template <Operand TYPE, int BM>
struct MatrixEngine {
  __device__ static void multiply(float* d, const StepWords& a, const unsigned* b) {
    if constexpr (TYPE == Operand::e4m3) MMA("k32", "e4m3", "e4m3");
    if constexpr (TYPE == Operand::e5m2) MMA("k32", "e5m2", "e4m3");
    if constexpr (TYPE == Operand::f16) MMA("k16", "f16", "f16");
    if constexpr (TYPE == Operand::bf16) MMA("k16", "bf16", "bf16");
  }

  // One load brings eight rows of an even step and of the next.
  template <int STEPS>
  __device__ static void add(Sums<BM>& sums, const StepWords* words, const unsigned char* rows,
                             int first) {
    const int lane = threadIdx.x % wave_lanes;
#pragma unroll
    for (int i = 0; i < STEPS; i += 2) {
      const int step = first + i;
#pragma unroll
      for (int row = 0; row < BM; row += 8) {
        const int offset = activation_offset<BM>(lane % 8, step / 2 * 2, lane / 8 * 16);
        unsigned b[4];
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                     : "=r"(b[0]), "=r"(b[1]), "=r"(b[2]), "=r"(b[3])
                     : "r"(shared_address(rows) + offset + row * line_bytes)
                     : "memory");
        multiply(sums + row / 2, words[step], b + step % 2 * 2);
        if (STEPS > 1) multiply(sums + row / 2, words[step + 1], b + 2);
      }
    }
  }
};

#elif defined(HAS_AMD_FP8) || defined(__gfx90a__)

template <Operand TYPE>
#ifdef HAS_AMD_FP8
constexpr bool has_matrix_cores = true;
#else
constexpr bool has_matrix_cores = width_of<TYPE> == 2;
#endif

// AMD's matrix cores: WMMA on RDNA 4, and MFMA on CDNA.
template <Operand TYPE, int BM>
struct MatrixEngine {
  using Words = Vector<unsigned, 2 * slots>;  // of one step
  using Fragment = Vector<float, fragment_sums>;

  __device__ static Fragment multiply(Words a, Words b, Fragment sums) {
    const auto f16 = [](Words all) { return __builtin_bit_cast(Vector<_Float16, 4 * slots>, all); };
    const auto bf16 = [](Words all) { return __builtin_bit_cast(Vector<short, 4 * slots>, all); };
#ifdef __GFX12__
    if constexpr (TYPE == Operand::f16) {
      return __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(f16(a), f16(b), sums);
    } else if constexpr (TYPE == Operand::bf16) {
      return __builtin_amdgcn_wmma_f32_16x16x16_bf16_w32_gfx12(bf16(a), bf16(b), sums);
    } else {
      const auto half = [&](Vector<int, 2> x, Vector<int, 2> y) {
        sums = TYPE == Operand::e5m2
                   ? __builtin_amdgcn_wmma_f32_16x16x16_fp8_bf8_w32_gfx12(x, y, sums)
                   : __builtin_amdgcn_wmma_f32_16x16x16_fp8_fp8_w32_gfx12(x, y, sums);
      };
      const auto x = __builtin_bit_cast(Vector<int, 4>, a),
                 y = __builtin_bit_cast(Vector<int, 4>, b);
      half(x.lo, y.lo);
      half(x.hi, y.hi);
      return sums;
    }
#else
    if constexpr (TYPE == Operand::f16) {
      return __builtin_amdgcn_mfma_f32_16x16x16f16(f16(a), f16(b), sums, 0, 0, 0);
    } else if constexpr (TYPE == Operand::bf16) {
      return __builtin_amdgcn_mfma_f32_16x16x16bf16_1k(bf16(a), bf16(b), sums, 0, 0, 0);
    } else {
      const long x = __builtin_bit_cast(long, a), y = __builtin_bit_cast(long, b);
      return TYPE == Operand::e5m2
                 ? __builtin_amdgcn_mfma_f32_16x16x32_fp8_bf8(x, y, sums, 0, 0, 0)
                 : __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8(x, y, sums, 0, 0, 0);
    }
#endif
  }

  template <int STEPS>
  __device__ static void add(Sums<BM>& sums, const StepWords* words, const unsigned char* rows,
                             int first) {
    const int lane = threadIdx.x % wave_lanes;
    constexpr int chunk_steps = 2 / slots;  // that 16 bytes of a lane's activations last for
#pragma unroll
    for (int row = 0; row < BM; row += fragment_rows) {
      float* own = sums + row / fragment_rows * fragment_sums;
      Fragment fragment;
#pragma unroll
      for (int i = 0; i < fragment_sums; ++i) fragment[i] = own[i];
#pragma unroll
      for (int later = 0; later < STEPS; ++later) {
        const int step = first + later;
        const auto chunk = *reinterpret_cast<const Vector<unsigned, 4>*>(
            rows + activation_offset<BM>(row + lane % 16, step / chunk_steps * chunk_steps,
                                         Place::depth(lane, 0, 0)));
        Words a, b;
#pragma unroll
        for (int i = 0; i < 2 * slots; ++i) {
          a[i] = chunk[step % chunk_steps * 2 + i];
          b[i] = words[step][i];
        }
        fragment = multiply(a, b, fragment);
      }
#pragma unroll
      for (int i = 0; i < fragment_sums; ++i) own[i] = fragment[i];
    }
  }
};

#else

template <Operand TYPE>
constexpr bool has_matrix_cores = false;
template <Operand TYPE, int BM>
struct MatrixEngine;

#endif

// Anywhere. The lanes that share a column each take a part of the depth of every row, and keep a
// part of the rows.
template <Operand TYPE, int BM>
struct PortableEngine {
  // The value in the lowest bits. Those of fp8, moved to their places in an f32, are off by the
  // difference of the biases.
  template <Operand OF>
  __device__ static float widen(unsigned bits) {
    if constexpr (OF == Operand::bf16) return __uint_as_float(bits << 16);
    if constexpr (OF == Operand::f16) return __half2float(__ushort_as_half(bits));
    constexpr bool is_e5m2 = OF == Operand::e5m2;
    const unsigned moved = (bits & 0x80) << 24 | (bits & 0x7f) << (is_e5m2 ? 21 : 20);
    const bool is_nan = !is_e5m2 && (bits & 0x7f) == 0x7f;
    return __uint_as_float(is_nan ? 0x7fc00000 : moved) * (is_e5m2 ? 0x1p112f : 0x1p120f);
  }

  // This lane's part of what another lane's sum needs.
  template <int STEPS>
  __device__ static float dot(const StepWords* words, const unsigned char* rows, int first,
                              int other, int index) {
    constexpr Operand activation = TYPE == Operand::e5m2 ? Operand::e4m3 : TYPE;
    const int lane = threadIdx.x % wave_lanes;
    float sum = 0;
#pragma unroll
    for (int i = 0; i < 2 * slots * STEPS; ++i) {
      const int step = first + i / (2 * slots), half = i / slots % 2, slot = i % slots;
      if (Place::column(lane, slot) != Place::column(lane, Place::slot_of_sum(index))) continue;
      const unsigned a = *reinterpret_cast<const unsigned*>(
          rows + activation_offset<BM>(Place::row_of_sum(other, index), step,
                                       Place::depth(lane, half, slot)));
      unsigned b = words[step][slots * half + slot];
#ifdef __AMDGCN__
      asm volatile("" : "+v"(b), "+v"(sum));  // or the compiler widens everything ahead, and spills
#endif
      for (int bit = 0; bit < 32; bit += 8 * width_of<TYPE>)
        sum += widen<activation>(a >> bit) * widen<TYPE>(b >> bit);
    }
    return sum;
  }

  template <int STEPS>
  __device__ static void add(Sums<BM>& sums, const StepWords* words, const unsigned char* rows,
                             int first) {
    constexpr int count = sizeof sums / sizeof(float);
    const int lane = threadIdx.x % wave_lanes;
#pragma unroll 1
    for (int i = 0; i < count; ++i) {
      float sum = dot<STEPS>(words, rows, first, lane, i);
#pragma unroll
      for (int mask = Place::apart; mask < Place::sharing * Place::apart; mask += Place::apart)
        sum += __shfl_xor_sync(whole_wave, dot<STEPS>(words, rows, first, lane ^ mask, i), mask);
#ifdef __AMDGCN__
        // An index that is not a constant would put the sums in scratch memory.
#pragma unroll
      for (int j = 0; j < count; ++j) sums[j] += j == i ? sum : 0;
#else
      sums[i] += sum;
#endif
    }
  }
};

// `wait<LATER>` waits for all that was started but the last LATER. A sum may be read only once
// `settle` has been called after that.
template <Operand TYPE, int BM, bool WGMMA>
struct Engine {
  template <int STEPS, bool ADD>
  __device__ static void start(Sums<BM>& sums, StepWords* words, const unsigned char* rows,
                               int first) {
#pragma unroll
    for (float& sum : sums) sum = ADD ? sum : 0;
    if constexpr (has_matrix_cores<TYPE>) {
      MatrixEngine<TYPE, BM>::template add<STEPS>(sums, words, rows, first);
    } else {
      PortableEngine<TYPE, BM>::template add<STEPS>(sums, words, rows, first);
    }
  }

  template <int LATER>
  __device__ static void wait() {}
  __device__ static void settle(Sums<BM>&) {}
};

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
template <Operand TYPE, int BM>
struct Engine<TYPE, BM, true> : WgmmaEngine<TYPE, BM> {
  template <int LATER>
  __device__ static void wait() {
    wgmma_wait<LATER>();
  }
  __device__ static void settle(Sums<BM>& sums) { pin(sums); }
};
#endif
