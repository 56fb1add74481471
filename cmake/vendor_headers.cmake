# kjit itself needs no toolkit. The tests hold its function tables against the vendors' headers, and
# two benchmarks call NVRTC and the driver directly. scripts/setup fills the toolchains folder.
set(toolchains ${PROJECT_BINARY_DIR}/toolchains)
set(cuda_prefixes $ENV{KJIT_CUDA_PATH} $ENV{CUDA_HOME} $ENV{CUDA_PATH} /usr/local/cuda ${toolchains}/cuda)
string(REPLACE aarch64 sbsa cuda_target ${CMAKE_SYSTEM_PROCESSOR}-linux)  # CUDA's name for Arm servers
set(cuda_suffixes include targets/${cuda_target}/include)

find_path(KJIT_CUDA_INCLUDE_DIR nvrtc.h HINTS ${cuda_prefixes} PATH_SUFFIXES ${cuda_suffixes})
find_library(KJIT_NVRTC_LIBRARY NAMES nvrtc libnvrtc.so.13 libnvrtc.so.12 HINTS ${cuda_prefixes} PATH_SUFFIXES lib64 lib)
# The toolkit's stub of the driver is enough to build programs that call it.
find_library(KJIT_CUDA_DRIVER cuda HINTS ${cuda_prefixes} PATH_SUFFIXES lib64/stubs lib/stubs)
find_library(KJIT_CUDA_RUNTIME cudart_static HINTS ${cuda_prefixes} PATH_SUFFIXES lib64 lib)
find_path(KJIT_NVML_INCLUDE_DIR nvml.h HINTS ${cuda_prefixes} ${toolchains}/nvml PATH_SUFFIXES ${cuda_suffixes})
find_path(KJIT_HIP_INCLUDE_DIR hip/hip_runtime_api.h HINTS ${toolchains}/hip-headers/usr/include NO_DEFAULT_PATH)

find_path(KJIT_SMI_INCLUDE_DIR rocm_smi/rocm_smi.h HINTS ${toolchains}/rocm-smi/include NO_DEFAULT_PATH)
if(KJIT_SMI_INCLUDE_DIR)
  # conda-forge leaves out a header that this one includes, for the names of events that kjit never uses.
  file(READ ${KJIT_SMI_INCLUDE_DIR}/rocm_smi/rocm_smi.h smi_header)
  string(REGEX MATCHALL "KFD_SMI_EVENT_[A-Z_]+" smi_events "${smi_header}")
  list(REMOVE_DUPLICATES smi_events)
  list(JOIN smi_events ", " smi_events)
  file(CONFIGURE OUTPUT smi/rocm_smi/kfd_ioctl.h CONTENT "enum { @smi_events@ };\n")
  set(KJIT_SMI_OPTIONS -isystem${KJIT_SMI_INCLUDE_DIR} -isystem${PROJECT_BINARY_DIR}/smi -DKJIT_HAS_SMI_HEADER)
endif()

set(KJIT_CUDA_INCLUDE_DIRS ${KJIT_CUDA_INCLUDE_DIR} ${KJIT_NVML_INCLUDE_DIR})
list(FILTER KJIT_CUDA_INCLUDE_DIRS EXCLUDE REGEX NOTFOUND)
