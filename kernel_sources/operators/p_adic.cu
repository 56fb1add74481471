// A value's 16 bits as DIGITS digits in base P, least first, in planes of [DIGITS, count]. Decoding
// gives the bits modulo P^DIGITS, so it is exact once that reaches 65536. A thread takes one value.
#include "halves.cuh"

template <int P, int DIGITS>
__global__ void p_adic_encode(unsigned char* digits, const __half* values, int count) {
  static_assert(P >= 2 && P <= 256);
  if (thread_index() >= count) return;
  unsigned rest = __half_as_ushort(values[thread_index()]);
#pragma unroll
  for (size_t place = 0; place < DIGITS; ++place, rest /= P)
    digits[place * count + thread_index()] = rest % P;
}

template <int P, int DIGITS>
__global__ void p_adic_decode(__half* values, const unsigned char* digits, int count) {
  if (thread_index() >= count) return;
  unsigned bits = 0;
#pragma unroll
  for (int place = DIGITS - 1; place >= 0; --place)
    bits = bits * P + digits[size_t(place) * count + thread_index()];
  values[thread_index()] = __ushort_as_half(bits);
}
