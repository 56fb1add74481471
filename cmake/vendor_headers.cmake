# kjit itself needs no toolkit. The tests hold its function tables against the vendors' headers, and
# two benchmarks call NVRTC and the driver directly. scripts/setup fills the toolchains folder.
set(toolchains ${PROJECT_BINARY_DIR}/toolchains)
set(cuda_prefixes $ENV{KJIT_CUDA_PATH} $ENV{CUDA_HOME} $ENV{CUDA_PATH} /usr/local/cuda ${toolchains}/cuda)
set(cuda_suffixes include targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include)

find_path(KJIT_CUDA_INCLUDE_DIR nvrtc.h HINTS ${cuda_prefixes} PATH_SUFFIXES ${cuda_suffixes})
find_library(KJIT_NVRTC_LIBRARY NAMES nvrtc libnvrtc.so.13 libnvrtc.so.12 HINTS ${cuda_prefixes} PATH_SUFFIXES lib64 lib)
# The toolkit's stub of the driver is enough to build programs that call it.
find_library(KJIT_CUDA_DRIVER cuda HINTS ${cuda_prefixes} PATH_SUFFIXES lib64/stubs lib/stubs)
find_path(KJIT_NVML_INCLUDE_DIR nvml.h HINTS ${cuda_prefixes} ${toolchains}/nvml PATH_SUFFIXES ${cuda_suffixes})
find_path(KJIT_HIP_INCLUDE_DIR hip/hip_runtime_api.h HINTS ${toolchains}/hip-headers/usr/include NO_DEFAULT_PATH)

set(KJIT_CUDA_INCLUDE_DIRS ${KJIT_CUDA_INCLUDE_DIR} ${KJIT_NVML_INCLUDE_DIR})
list(FILTER KJIT_CUDA_INCLUDE_DIRS EXCLUDE REGEX NOTFOUND)
