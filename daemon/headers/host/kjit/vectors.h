#pragma once

#define KJIT_VECTORS(name, Type)                                              \
  struct name##1 {                                                            \
    Type x;                                                                   \
  };                                                                          \
  struct alignas(2 * sizeof(Type)) name##2 {                                  \
    Type x, y;                                                                \
  };                                                                          \
  struct name##3 {                                                            \
    Type x, y, z;                                                             \
  };                                                                          \
  struct alignas(sizeof(Type) < 4 ? 4 * sizeof(Type) : 16) name##4 {          \
    Type x, y, z, w;                                                          \
  };                                                                          \
  inline name##1 make_##name##1(Type x) { return {x}; }                       \
  inline name##2 make_##name##2(Type x, Type y) { return {x, y}; }            \
  inline name##3 make_##name##3(Type x, Type y, Type z) { return {x, y, z}; } \
  inline name##4 make_##name##4(Type x, Type y, Type z, Type w) { return {x, y, z, w}; }

KJIT_VECTORS(char, signed char)
KJIT_VECTORS(uchar, unsigned char)
KJIT_VECTORS(short, short)
KJIT_VECTORS(ushort, unsigned short)
KJIT_VECTORS(int, int)
KJIT_VECTORS(uint, unsigned)
KJIT_VECTORS(long, long)
KJIT_VECTORS(ulong, unsigned long)
KJIT_VECTORS(longlong, long long)
KJIT_VECTORS(ulonglong, unsigned long long)
KJIT_VECTORS(float, float)
KJIT_VECTORS(double, double)
#undef KJIT_VECTORS

struct dim3 {
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 index) : x(index.x), y(index.y), z(index.z) {}
  constexpr operator uint3() const { return {x, y, z}; }

  unsigned x, y, z;
};
