#include "daemon/compile/kernel_headers.hpp"

#include <fmt/core.h>

#include <map>

#include "base/files.hpp"
#include "base/text.hpp"
#include "daemon/compile/file_tracker.hpp"
#include "embedded/kernel_headers.hpp"

namespace kjit::compile {
namespace {

// Each header in `names` becomes a stand-in that just includes `instead`. These hide the real
// headers. host_headers.cpp deals with those that are on no include path.
struct StandIns {
  std::string_view folder;
  std::string_view instead;
  std::string_view names;
};

constexpr StandIns stand_ins[] = {
    {"rtc", "kjit/implicit.h",
     "any barrier bit charconv cfenv clocale codecvt compare complex concepts csetjmp csignal "
     "cwchar "
     "execution format forward_list latch locale memory_resource numbers ranges ratio regex "
     "semaphore "
     "shared_mutex source_location span streambuf system_error typeindex valarray "
     "algorithm array atomic bitset cassert cctype cerrno cfloat chrono cinttypes climits cmath "
     "condition_variable cstdarg cstddef cstdint cstdio cstdlib cstring ctime deque exception "
     "filesystem fstream functional future initializer_list iomanip ios iosfwd iostream istream "
     "iterator limits list map memory mutex new numeric optional ostream queue random set sstream "
     "stack stdexcept string string_view thread tuple type_traits typeinfo unordered_map "
     "unordered_set utility variant vector assert.h ctype.h errno.h fcntl.h float.h getopt.h "
     "inttypes.h limits.h math.h memory.h omp.h pthread.h stdarg.h stdbool.h stddef.h stdint.h "
     "stdio.h stdlib.h string.h time.h unistd.h sys/mman.h sys/stat.h sys/time.h sys/types.h"},
    {"cuda_api", "cuda_runtime.h",
     "cuda_runtime_api.h cuda_profiler_api.h device_launch_parameters.h cudnn.h cufft.h curand.h "
     "cusolverDn.h cusparse.h nccl.h nvml.h nvrtc.h nvToolsExt.h nvtx3/nvToolsExt.h "
     "thrust/device_ptr.h thrust/device_vector.h thrust/host_vector.h "
     "thrust/reduce.h thrust/scan.h thrust/sort.h thrust/transform.h"},
    {"cuda_api", "cuda.h", "cudaTypedefs.h"},
    {"cuda_api", "cublas_v2.h", "cublas.h cublasLt.h"},
    {"hip_api", "hip/hip_runtime.h",
     "hip/hip_runtime_api.h hip/hiprtc.h hipblas/hipblas.h rocblas/rocblas.h"},
};

}  // namespace

KernelHeaders install_kernel_headers(const std::vector<std::string>& folders) {
  std::map<std::string, std::string> files;
  for (const std::string& folder : folders) {
    const std::string prefix = folder + "/";
    for (const auto& [name, contents] : embedded::kernel_headers) {
      if (name.starts_with(prefix)) files.emplace(name.substr(prefix.size()), contents);
    }
    for (const StandIns& group : stand_ins) {
      if (group.folder != folder) continue;
      for (const std::string& name : split(group.names, ' ')) {
        files.emplace(name, fmt::format("#include <{}>\n", group.instead));
      }
    }
  }
  make_directories(std::string(FileTracker::supplied_dir));
  const std::string root = "kjit-include";
  cache::Hasher hasher;
  for (const auto& [name, contents] : files) {
    const std::string path = fmt::format("{}/{}", root, name);
    make_directories(parent_path(path));
    write_file(path, contents);
    hasher.add(name).add(contents);
  }
  return {root, hasher.finish()};
}

}  // namespace kjit::compile
