#pragma once

// The executor sets these before it resumes a thread. They are the only thread-local variables that
// are not shared memory.
namespace kjit_host {
inline __thread const Runtime* runtime;
inline __thread uint3 threadIdx, blockIdx;
inline __thread dim3 blockDim, gridDim;
}  // namespace kjit_host
using kjit_host::threadIdx, kjit_host::blockIdx, kjit_host::blockDim, kjit_host::gridDim;

namespace kjit_host {

// `extern __shared__ Type name[];` is rewritten as a reference bound to this.
struct DynamicShared {
  template <class Array>
  operator Array&() const {
    return *static_cast<Array*>(runtime->dynamic_shared);
  }
};

// Takes the arguments of __launch_bounds__, of which the first is the most threads in a block.
template <class... Hints>
bool is_within_launch_bounds(long long max_threads, Hints...) {
  if (max_threads <= 0 || blockDim.x * blockDim.y * blockDim.z <= max_threads) return true;
  runtime->refuse_block(max_threads);
  return false;
}

template <unsigned Count>
struct ParameterBytes {
  unsigned sizes[Count + 1];  // ends in 0
};

template <class... Parameters>
constexpr ParameterBytes<sizeof...(Parameters)> parameter_bytes(void (*)(Parameters...)) {
  return {{sizeof(Parameters)..., 0}};
}

template <auto Kernel, class... Parameters, class... Values>
void call(void (*)(), void**, Values&... values) {
  Kernel(values...);
}
template <auto Kernel, class First, class... Rest, class... Values>
void call(void (*)(First, Rest...), void** arguments, Values&... values) {
  call<Kernel>(static_cast<void (*)(Rest...)>(nullptr), arguments + 1, values...,
               *static_cast<First*>(*arguments));
}

}  // namespace kjit_host

#define KJIT_EXPORT extern "C" __attribute__((visibility("default")))

KJIT_EXPORT kjit_host::BuiltIns kjit_attach(const kjit_host::Runtime* runtime) {
  kjit_host::runtime = runtime;
  return {&threadIdx, &blockIdx, &blockDim, &gridDim};
}

// Ends every source, naming the kernel to run.
#define KJIT_ENTRY(...)                                                                     \
  KJIT_EXPORT constexpr auto* kjit_entry = __VA_ARGS__;                                     \
  KJIT_EXPORT constexpr auto kjit_parameter_bytes = kjit_host::parameter_bytes(kjit_entry); \
  KJIT_EXPORT void kjit_run_thread(void** kjit_arguments) {                                 \
    kjit_host::call<kjit_entry>(kjit_entry, kjit_arguments);                                \
  }
