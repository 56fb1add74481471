#pragma once

#include <cstddef>
#include <cstdint>

#include "daemon/backends/runtime_compiler_api.hpp"

namespace kjit::backends::cuda {

class NvrtcApi final : public RuntimeCompilerApi {
 public:
  explicit NvrtcApi(const std::string& library)
      : RuntimeCompilerApi(
            library,
            {"nvrtcGetErrorString", "nvrtcCreateProgram", "nvrtcDestroyProgram",
             "nvrtcAddNameExpression", "nvrtcCompileProgram", "nvrtcGetProgramLogSize",
             "nvrtcGetProgramLog", "nvrtcGetLoweredName", "nvrtcGetCUBINSize", "nvrtcGetCUBIN"}) {}

  enum PchStatus : int { pch_heap_exhausted = 14 };

  Call<int(int*, int*)> version{this, "nvrtcVersion"};
  Call<int(void*, std::size_t*)> ptx_size{this, "nvrtcGetPTXSize"};
  Call<int(void*, char*)> ptx{this, "nvrtcGetPTX"};
  // From CUDA 12.8.
  Call<int(void*)> pch_status{this, "nvrtcGetPCHCreateStatus", Need::optional};
  Call<int(void*, std::size_t*)> pch_heap_needed{this, "nvrtcGetPCHHeapSizeRequired",
                                                 Need::optional};
  Call<int(std::size_t)> set_pch_heap{this, "nvrtcSetPCHHeapSize", Need::optional};
};

// Assembles PTX with no GPU. Up to 12.2, every symbol carries a version.
class JitLinkApi final : public runtime::VendorApi {
 public:
  explicit JitLinkApi(const std::string& library) : VendorApi(library) {}

  enum Constant : int { input_ptx = 2 };

  Call<int(void**, std::uint32_t, const char**)> create{this, "nvJitLinkCreate",
                                                        "__nvJitLinkCreate_12_0"};
  Call<int(void**)> destroy{this, "nvJitLinkDestroy", "__nvJitLinkDestroy_12_0"};
  Call<int(void*, int, const void*, std::size_t, const char*)> add_data{this, "nvJitLinkAddData",
                                                                        "__nvJitLinkAddData_12_0"};
  Call<int(void*)> complete{this, "nvJitLinkComplete", "__nvJitLinkComplete_12_0"};
  Call<int(void*, std::size_t*)> cubin_size{this, "nvJitLinkGetLinkedCubinSize",
                                            "__nvJitLinkGetLinkedCubinSize_12_0"};
  Call<int(void*, char*)> cubin{this, "nvJitLinkGetLinkedCubin", "__nvJitLinkGetLinkedCubin_12_0"};
  Call<int(void*, std::size_t*)> error_log_size{this, "nvJitLinkGetErrorLogSize",
                                                "__nvJitLinkGetErrorLogSize_12_0"};
  Call<int(void*, char*)> error_log{this, "nvJitLinkGetErrorLog", "__nvJitLinkGetErrorLog_12_0"};
  Call<int(void*, std::size_t*)> info_log_size{this, "nvJitLinkGetInfoLogSize",
                                               "__nvJitLinkGetInfoLogSize_12_0"};
  Call<int(void*, char*)> info_log{this, "nvJitLinkGetInfoLog", "__nvJitLinkGetInfoLog_12_0"};

 private:
  void fail(int status, std::string_view function) const override;
};

}  // namespace kjit::backends::cuda
