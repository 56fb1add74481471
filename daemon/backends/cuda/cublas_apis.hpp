#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "runtime/vendor_api.hpp"

namespace kjit::backends::cuda {

class BlasApi : public runtime::VendorApi {
 public:
  explicit BlasApi(const std::string& library) : VendorApi(library) {}

  enum Constant : int {
    // cudaDataType
    real_f32 = 0,
    real_f64 = 1,
    real_f16 = 2,
    real_i8 = 3,
    real_i32 = 10,
    real_bf16 = 14,
    real_f8e4m3 = 28,
    real_f8e5m2 = 29,
    // cublasComputeType_t
    compute_f32 = 68,
    compute_f64 = 70,
    compute_i32 = 72,
    default_algorithm = -1,
    status_alloc_failed = 3,
    status_not_supported = 15,
    // cuBLASLt attributes
    transpose_a = 3,
    transpose_b = 4,
    max_workspace_bytes = 1,
  };

 private:
  void fail(int status, std::string_view function) const override;
};

class CublasApi final : public BlasApi {
 public:
  using BlasApi::BlasApi;

  Call<int(void**)> create{this, "cublasCreate_v2"};
  Call<int(void*)> destroy{this, "cublasDestroy_v2"};
  Call<int(void*, void*)> set_stream{this, "cublasSetStream_v2"};
  Call<int(void*, void*, std::size_t)> set_workspace{this, "cublasSetWorkspace_v2"};
  Call<int(void*, int, int, int, int, int, const void*, const void*, int, int, const void*, int,
           int, const void*, void*, int, int, int, int)>
      gemm{this, "cublasGemmEx"};
};

class CublasLtApi final : public BlasApi {
 public:
  using BlasApi::BlasApi;

  struct Heuristic {
    std::array<std::uint64_t, 8> algorithm;
    std::size_t workspace_bytes;
    int status;
    float waves;
    std::array<int, 4> reserved;
  };

  Call<int(void**)> create{this, "cublasLtCreate"};
  Call<int(void*)> destroy{this, "cublasLtDestroy"};
  Call<int(void**, int, int)> create_operation{this, "cublasLtMatmulDescCreate"};
  Call<int(void*)> destroy_operation{this, "cublasLtMatmulDescDestroy"};
  Call<int(void*, int, const void*, std::size_t)> set_operation{this,
                                                                "cublasLtMatmulDescSetAttribute"};
  Call<int(void**, int, std::uint64_t, std::uint64_t, std::int64_t)> create_layout{
      this, "cublasLtMatrixLayoutCreate"};
  Call<int(void*)> destroy_layout{this, "cublasLtMatrixLayoutDestroy"};
  Call<int(void**)> create_preference{this, "cublasLtMatmulPreferenceCreate"};
  Call<int(void*)> destroy_preference{this, "cublasLtMatmulPreferenceDestroy"};
  Call<int(void*, int, const void*, std::size_t)> set_preference{
      this, "cublasLtMatmulPreferenceSetAttribute"};
  Call<int(void*, void*, void*, void*, void*, void*, void*, int, Heuristic*, int*)> heuristics{
      this, "cublasLtMatmulAlgoGetHeuristic"};
  Call<int(void*, void*, const void*, const void*, void*, const void*, void*, const void*,
           const void*, void*, void*, void*, const void*, void*, std::size_t, void*)>
      matmul{this, "cublasLtMatmul"};
};

}  // namespace kjit::backends::cuda
