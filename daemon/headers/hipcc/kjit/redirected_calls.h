#pragma once

// Sends a launcher's calls to the functions in gpu_runtime.h. With a per-thread default stream,
// some of these names are macros already.
#define hipMalloc kjit_launcher::allocate
#undef hipMallocAsync
#define hipMallocAsync kjit_launcher::allocate_async
#define hipFree kjit_launcher::release
#undef hipFreeAsync
#define hipFreeAsync kjit_launcher::release_async
#undef hipDeviceSynchronize
#define hipDeviceSynchronize kjit_launcher::synchronize_device
#undef hipStreamSynchronize
#define hipStreamSynchronize kjit_launcher::synchronize_stream
#undef hipMemset
#define hipMemset kjit_launcher::fill
#undef hipMemcpy
#define hipMemcpy kjit_launcher::copy
#undef hipMemcpyAsync
#define hipMemcpyAsync kjit_launcher::copy_async
#undef hipMemcpyToSymbol
#define hipMemcpyToSymbol kjit_launcher::copy_to_symbol
#undef hipMemcpyToSymbolAsync
#define hipMemcpyToSymbolAsync kjit_launcher::copy_to_symbol

#undef hipMemcpyFromSymbol
#define hipMemcpyFromSymbol kjit_launcher::copy_from_symbol

#define hipEventSynchronize(...) \
  kjit_launcher::untimable("EventSynchronize", hipEventSynchronize(__VA_ARGS__))
#define hipEventElapsedTime(...) \
  kjit_launcher::untimable("EventElapsedTime", hipEventElapsedTime(__VA_ARGS__))
#define hipMallocManaged(...) \
  kjit_launcher::untimable("MallocManaged", hipMallocManaged(__VA_ARGS__))
#define hipStreamCreate(...) kjit_launcher::own_stream("StreamCreate", hipStreamCreate(__VA_ARGS__))
#define hipStreamCreateWithFlags(...) \
  kjit_launcher::own_stream("StreamCreateWithFlags", hipStreamCreateWithFlags(__VA_ARGS__))
#define hipStreamCreateWithPriority(...) \
  kjit_launcher::own_stream("StreamCreateWithPriority", hipStreamCreateWithPriority(__VA_ARGS__))
