#pragma once

#include <cstdint>

// DLPack's binary interface, in its major version 1.
namespace kjit::python::dlpack {

enum class DeviceType : std::int32_t {
  cpu = 1,
  cuda = 2,
  cuda_host = 3,
  rocm = 10,
  rocm_host = 11,
  cuda_managed = 13,
};

enum class TypeCode : std::uint8_t {
  signed_integer = 0,
  unsigned_integer = 1,
  floating = 2,
  bfloat = 4,
  boolean = 6,
  e4m3 = 10,
  e4m3fnuz = 11,
  e5m2 = 12,
};

struct Version {
  std::uint32_t major;
  std::uint32_t minor;
};

struct Tensor {
  void* data;
  DeviceType device_type;
  std::int32_t device_index;
  std::int32_t rank;
  TypeCode type_code;
  std::uint8_t bits;
  std::uint16_t lanes;
  const std::int64_t* sizes;
  const std::int64_t* strides;  // in elements; null if it is contiguous
  std::uint64_t offset_bytes;
};

// What a capsule named "dltensor_versioned" holds. One named "dltensor" starts with a Tensor.
struct VersionedTensor {
  static constexpr std::uint64_t read_only = 1;

  Version version;
  void* manager;
  void (*release)(VersionedTensor*);
  std::uint64_t flags;
  Tensor tensor;
};

// What a type's __dlpack_c_exchange_api__ holds. Its functions set a Python error and return -1 if
// they fail.
struct ExchangeApi {
  Version version;
  const ExchangeApi* older;
  void* allocate;
  void* export_owned;
  void* import_owned;
  int (*view)(void* object, Tensor* tensor);  // may be null
  int (*current_stream)(DeviceType device_type, std::int32_t device_index, void** stream);
};

}  // namespace kjit::python::dlpack
