#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kjit/compile_types.hpp"
#include "runtime/vendor_api.hpp"

namespace kjit::backends {

// NVRTC and hipRTC have the same functions under different names.
class RuntimeCompilerApi : public runtime::VendorApi {
 public:
  struct Names {
    const char* error_string;
    const char* create;
    const char* destroy;
    const char* add_name;
    const char* compile;
    const char* log_size;
    const char* log;
    const char* lowered_name;
    const char* binary_size;
    const char* binary;
  };

  enum Status : int { invalid_option = 5, compilation_failed = 6 };

  RuntimeCompilerApi(const std::string& library, const Names& names)
      : VendorApi(library), names_(names) {}

 private:
  void fail(int status, std::string_view function) const override;

  Names names_;

 public:
  Call<const char*(int)> error_string{this, names_.error_string};
  Call<int(void**, const char*, const char*, int, const char* const*, const char* const*)> create{
      this, names_.create};
  Call<int(void**)> destroy{this, names_.destroy};
  Call<int(void*, const char*)> add_name{this, names_.add_name};
  Call<int(void*, int, const char* const*)> compile{this, names_.compile};
  Call<int(void*, std::size_t*)> log_size{this, names_.log_size};
  Call<int(void*, char*)> log{this, names_.log};
  Call<int(void*, const char*, const char**)> lowered_name{this, names_.lowered_name};
  Call<int(void*, std::size_t*)> binary_size{this, names_.binary_size};
  Call<int(void*, char*)> binary{this, names_.binary};
};

// The compilers return the same status for running out of memory, disk or descriptors as for an
// error in the source. This tells the two apart by the log, because only an error in the source may
// be cached.
bool ran_out_of_resources(std::string_view log);

// Throws `compiler_crash` if `ran_out_of_resources(log)`.
void throw_if_out_of_resources(std::string_view log);

// An NVRTC or hipRTC program.
class RuntimeProgram {
 public:
  RuntimeProgram(const RuntimeCompilerApi& api, const std::string& name, const std::string& text,
                 std::span<const NamedValue> headers, std::span<const std::string> entries);
  ~RuntimeProgram() { api_.destroy.unchecked(&handle_); }
  RuntimeProgram(const RuntimeProgram&) = delete;
  RuntimeProgram& operator=(const RuntimeProgram&) = delete;

  // Returns false if the source is rejected.
  bool compile(std::span<const std::string> options);

  std::string log() const;
  std::string binary() const { return read(api_.binary_size, api_.binary); }
  std::string lowered_name(const std::string& entry) const;
  std::string read(const runtime::VendorApi::Call<int(void*, std::size_t*)>& size,
                   const runtime::VendorApi::Call<int(void*, char*)>& contents) const;

  void* handle() const { return handle_; }

 private:
  const RuntimeCompilerApi& api_;
  void* handle_ = nullptr;
};

}  // namespace kjit::backends
