// Stands in for libamdhip64. It is built against HIP's own header, keeps "device" memory on the
// heap, runs no kernel, and writes each call of interest to the file that KJIT_HIP_DOUBLE_LOG
// names.
#include <hip/hip_runtime_api.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

// NOLINTBEGIN(readability-*, misc-unused-parameters): the names and signatures are HIP's
namespace {

constexpr float launch_ms = 0.004F;
bool capturing = false;
int captured = 0;  // launches
float clock_ms = 0;

template <class... Values>
hipError_t record(const char* format, Values... values) {
  std::FILE* log = std::fopen(std::getenv("KJIT_HIP_DOUBLE_LOG"), "a");
  std::fprintf(log, format, values...);
  std::fclose(log);
  return hipSuccess;
}

template <class Place, class Value>
hipError_t give(Place* place, Value value) {
  *place = (Place)value;  // NOLINT(google-readability-casting): a handle or a number
  return hipSuccess;
}

hipError_t copy(void* to, const void* from, size_t bytes) {
  std::memcpy(to, from, bytes);
  return hipSuccess;
}

hipError_t release(void* handle) {
  std::free(handle);
  return hipSuccess;
}

int* count_of(int launches) {
  return static_cast<int*>(std::memcpy(std::malloc(sizeof launches), &launches, sizeof launches));
}

unsigned launch_bound(hipFunction_t function) {
  return std::strcmp(reinterpret_cast<const char*>(function), "bounded") == 0 ? 128 : 1024;
}

}  // namespace

extern "C" {

hipError_t hipGetDevicePropertiesR0000(hipDeviceProp_t* gpu, int) {
  *gpu = {};
  std::strcpy(gpu->name, "Double");
  std::strcpy(gpu->gcnArchName, "gfx90a:sramecc+:xnack-");
  gpu->totalGlobalMem = 1 << 30;
  gpu->sharedMemPerBlock = 65536;
  gpu->warpSize = 64;
  gpu->pciBusID = 67;
  gpu->multiProcessorCount = 104;
  gpu->l2CacheSize = 1 << 20;
  gpu->maxThreadsPerMultiProcessor = 2048;
  return hipSuccess;
}

const char* hipGetErrorName(hipError_t error) {
  return error == hipErrorIllegalAddress ? "hipErrorIllegalAddress" : "other";
}
hipError_t hipInit(unsigned) { return hipSuccess; }
hipError_t hipRuntimeGetVersion(int* version) { return give(version, 60342134); }
hipError_t hipGetDeviceCount(int* count) { return give(count, 1); }
hipError_t hipDeviceGetUuid(hipUUID* uuid, hipDevice_t) {
  const char anonymous[sizeof *uuid] = "XX";
  return copy(uuid,
              std::getenv("KJIT_HIP_DOUBLE_HAS_NO_ID") != nullptr ? anonymous : "kjit test double",
              sizeof *uuid);
}
hipError_t hipSetDevice(int) { return hipSuccess; }
hipError_t hipGetDevice(int* device) { return give(device, 0); }
hipError_t hipStreamDestroy(hipStream_t) { return hipSuccess; }

hipError_t hipMemGetInfo(size_t* free, size_t* total) { return give(free, *total = 1 << 30); }
hipError_t hipMalloc(void** memory, size_t bytes) { return give(memory, std::calloc(bytes, 1)); }
hipError_t hipFree(void* memory) { return release(memory); }
hipError_t hipHostMalloc(void** memory, size_t bytes, unsigned) { return hipMalloc(memory, bytes); }
hipError_t hipHostFree(void* memory) { return release(memory); }
hipError_t hipMemcpyHtoDAsync(hipDeviceptr_t to, void* from, size_t bytes, hipStream_t) {
  return copy(to, from, bytes);
}
hipError_t hipMemcpyDtoHAsync(void* to, hipDeviceptr_t from, size_t bytes, hipStream_t) {
  return copy(to, from, bytes);
}
hipError_t hipMemcpyDtoDAsync(hipDeviceptr_t to, hipDeviceptr_t from, size_t bytes, hipStream_t) {
  return copy(to, from, bytes);
}
hipError_t hipMemsetD8Async(hipDeviceptr_t to, unsigned char byte, size_t bytes, hipStream_t) {
  std::memset(to, byte, bytes);
  return hipSuccess;
}

hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
  const auto* header = static_cast<const unsigned char*>(image);
  const bool is_amd_elf = std::memcmp(header, "\177ELF", 4) == 0 && header[18] == 224;  // EM_AMDGPU
  return is_amd_elf ? give(module, count_of(0)) : hipErrorInvalidImage;
}
hipError_t hipModuleUnload(hipModule_t module) { return release(module); }
hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t, const char* name) {
  return give(function, strdup(name));
}
hipError_t hipModuleGetGlobal(hipDeviceptr_t*, size_t*, hipModule_t, const char*) {
  return hipErrorNotFound;
}
hipError_t hipFuncGetAttribute(int* value, hipFunction_attribute which, hipFunction_t function) {
  if (which != HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK) return hipErrorInvalidValue;
  return give(value, launch_bound(function));
}
hipError_t hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, hipFunction_t, int,
                                                              size_t) {
  return give(blocks, 8);
}

// The tests' kernels take a pointer and then an int.
hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned gx, unsigned gy, unsigned gz,
                                 unsigned bx, unsigned by, unsigned bz, unsigned shared,
                                 hipStream_t stream, void** arguments, void** extra) {
  const char* name = reinterpret_cast<const char*>(function);
  if (stream == nullptr || extra != nullptr) return hipErrorInvalidValue;
  if (bx * by * bz > launch_bound(function)) return hipErrorLaunchFailure;
  if (std::strstr(name, "builtin") != nullptr) return record("%s\n", name);
  if (std::strcmp(name, "crash") == 0) return hipErrorIllegalAddress;
  captured += static_cast<int>(capturing);
  return record("%s %s grid %u %u %u block %u %u %u shared %u n %d at %p\n",
                capturing ? "capture" : "launch", name, gx, gy, gz, bx, by, bz, shared,
                *static_cast<int*>(arguments[1]), *static_cast<void**>(arguments[0]));
}

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned) {
  return give(stream, count_of(0));
}
hipError_t hipStreamSynchronize(hipStream_t) {
  return capturing ? hipErrorStreamCaptureUnsupported : hipSuccess;
}
hipError_t hipStreamBeginCapture(hipStream_t, hipStreamCaptureMode) {
  captured = 0;
  return give(&capturing, true);
}
hipError_t hipStreamEndCapture(hipStream_t, hipGraph_t* graph) {
  capturing = false;
  return give(graph, count_of(captured));
}
hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t* instance, hipGraph_t graph,
                                        unsigned long long) {
  return give(instance, count_of(*reinterpret_cast<int*>(graph)));
}
hipError_t hipGraphLaunch(hipGraphExec_t instance, hipStream_t) {
  return give(&clock_ms,
              clock_ms + launch_ms * static_cast<float>(*reinterpret_cast<int*>(instance)));
}
hipError_t hipGraphDestroy(hipGraph_t graph) { return release(graph); }
hipError_t hipGraphExecDestroy(hipGraphExec_t instance) { return release(instance); }
hipError_t hipEventCreate(hipEvent_t* event) { return give(event, count_of(0)); }
hipError_t hipEventRecord(hipEvent_t event, hipStream_t) {
  return copy(event, &clock_ms, sizeof clock_ms);
}
hipError_t hipEventElapsedTime(float* ms, hipEvent_t start, hipEvent_t stop) {
  return give(ms, *reinterpret_cast<float*>(stop) - *reinterpret_cast<float*>(start));
}

}  // extern "C"
// NOLINTEND(readability-*, misc-unused-parameters)
