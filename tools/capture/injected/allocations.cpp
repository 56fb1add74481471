#include "tools/capture/injected/allocations.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <sstream>

namespace kjit::capture {
namespace {

constexpr const char* list_blocks = R"(" ".join(
    "%d %d %d" % (block["address"], block["size"],
                  block["requested_size" if block["state"] == "active_allocated" else "size"])
    for torch in [__import__("sys").modules.get("torch")] if torch
    for segment in torch.cuda.memory_snapshot() for block in segment["blocks"]))";

template <class Signature>
Signature* python(const char* function) {
  return reinterpret_cast<Signature*>(::dlsym(RTLD_DEFAULT, function));
}

// The value of a string expression, in the program's own interpreter. Empty if that raises an
// exception, or if there is no interpreter.
std::string evaluate_in_python(const char* expression) {
  constexpr int py_eval_input = 258;
  auto* is_initialized = python<int()>("Py_IsInitialized");
  if (is_initialized == nullptr || is_initialized() == 0) return "";
  const int lock_state = python<int()>("PyGILState_Ensure")();
  void* globals = python<void*()>("PyDict_New")();
  void* value = python<void*(const char*, int, void*, void*, void*)>("PyRun_StringFlags")(
      expression, py_eval_input, globals, globals, nullptr);
  std::string text = value != nullptr ? python<const char*(void*)>("PyUnicode_AsUTF8")(value) : "";
  if (value == nullptr) python<void()>("PyErr_Clear")();
  for (void* object : {value, globals}) python<void(void*)>("Py_DecRef")(object);
  python<void(int)>("PyGILState_Release")(lock_state);
  return text;
}

}  // namespace

// PyTorch's C++ interface changes with each release, and its Python interface does not.
std::map<runtime::Address, Allocations::Block> Allocations::pytorch_blocks() {
  std::map<runtime::Address, Block> blocks;
  std::istringstream numbers(evaluate_in_python(list_blocks));
  for (runtime::Address address = 0; numbers >> address;)
    numbers >> blocks[address].bytes >> blocks[address].used_bytes;
  return blocks;
}

bool Allocations::is_device_address(runtime::Address address) const {
  InspectionApi::Pointer start = 0;
  std::size_t bytes = 0;
  return address != 0 && api_.address_range.unchecked(&start, &bytes, address) == 0;
}

std::optional<runtime::Region> Allocations::containing(runtime::Address address) {
  if (!is_device_address(address)) return std::nullopt;
  if (!blocks_) blocks_ = pytorch_blocks();
  if (auto after = blocks_->upper_bound(address); after != blocks_->begin()) {
    const auto& [start, block] = *std::prev(after);
    if (address <= start + block.used_bytes && address < start + block.bytes)
      return runtime::Region{start, block.used_bytes};
    if (address < start + block.bytes) return std::nullopt;  // in the padding after a tensor
  }
  InspectionApi::Pointer start = 0;
  std::size_t bytes = 0;
  api_.address_range(&start, &bytes, address);
  return runtime::Region{start, bytes};
}

}  // namespace kjit::capture
