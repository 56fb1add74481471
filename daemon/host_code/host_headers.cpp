#include "daemon/host_code/host_headers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/files.hpp"
#include "base/text.hpp"

namespace kjit::host_code {
namespace {

const std::string supplied_prefix = fmt::format("{}/", FileTracker::supplied_dir);

bool starts_with_any(std::string_view name, std::string_view prefixes) {
  return std::ranges::any_of(split(prefixes, ' '),
                             [&](const std::string& prefix) { return name.starts_with(prefix); });
}

bool is_torch_header(std::string_view name) {
  return starts_with_any(name, "torch/ ATen/ c10/ THC/");
}

// These are left out even where they are not installed, as on a machine that has only a GPU driver.
bool is_well_known(std::string_view name) {
  return is_torch_header(name) ||
         starts_with_any(
             name,
             "pybind11/ nanobind/ Python.h numpy/ boost/ gtest/ gmock/ mpi.h sys/ linux/ "
             "thrust/ nvtx3/ cublas cudnn cufft curand.h cusolver cusparse cutensor cupti nccl "
             "nvshmem "
             "hipblas rocblas/ hipfft/ hipsparse/ hipsolver/ rccl/ roctracer/");
}

// PyTorch's headers that define what device code uses. c10::complex needs the host's <complex>.
bool serves_device_code(const std::string& name, std::string_view text) {
  const std::string file = file_name(name);
  if (!is_torch_header(name) || lowercase(file).starts_with("complex")) return false;
  return name.ends_with(".cuh") || contains(name, "/macros/") ||
         contains(text, "C10_HOST_DEVICE") || contains(text, "__device__") ||
         starts_with_any(
             file,
             "Half BFloat16 Float8 Float4 floating_point_utils bit_cast TypeSafeSignMath "
             "DeviceType.h Deprecated.h AccumulateType OpMathType KernelUtils Atomic "
             "TensorAccessor MathConstants "
             "CUDAMathCompat");
}

const std::vector<std::string>& system_include_dirs() {
  static const std::vector<std::string> dirs = [] {
    std::vector<std::string> found{"/usr/include", "/usr/local/include"};
    const auto add_all = [&](const std::string& folder, std::string_view ending) {
      for (const std::string& entry : list_directory(folder))
        found.push_back(fmt::format("{}{}", entry, ending));
    };
    for (const std::string& target : list_directory("/usr/lib/gcc")) {
      found.push_back("/usr/include/" + file_name(target));
      add_all(target, "/include");
    }
    add_all("/usr/include/c++", "");
    std::ranges::sort(found);
    return found;
  }();
  return dirs;
}

}  // namespace

HostHeaders::HostHeaders(FileTracker& files, std::string torch_dir,
                         const std::vector<std::string>& include_dirs,
                         IsToolkitFile is_toolkit_file)
    : files_(files),
      is_toolkit_file_(std::move(is_toolkit_file)),
      torch_dirs_{std::move(torch_dir)} {
  for (const std::string& dir : include_dirs) {
    if (is_file(dir + "/c10/macros/Macros.h") || is_file(dir + "/pybind11/pybind11.h") ||
        is_file(dir + "/Python.h"))
      torch_dirs_.push_back(dir);
  }
}

// The name that includes a file of PyTorch, pybind11 or Python. The user's own headers may share a
// folder with those.
std::optional<std::string> HostHeaders::torch_name(const std::string& path) const {
  for (const std::string& dir : torch_dirs_) {
    if (!path.starts_with(dir + "/")) continue;
    std::string name = path.substr(dir.size() + 1);
    if ((&dir == torch_dirs_.data() && dir.ends_with("/torch/include")) || is_torch_header(name) ||
        starts_with_any(name, "pybind11/ Python.h"))
      return name;
  }
  if (path.starts_with(supplied_prefix) && is_torch_header(path.substr(supplied_prefix.size())))
    return path.substr(supplied_prefix.size());
  return std::nullopt;
}

std::optional<std::string> HostHeaders::installed_path(const std::string& name) const {
  for (const std::string& dir : system_include_dirs()) {
    if (std::string path = fmt::format("{}/{}", dir, name);
        files_.examine(path).found.kind == PathKind::file)
      return path;
  }
  return std::nullopt;
}

std::optional<std::string> HostHeaders::supply(const std::string& name) {
  if (is_torch_header(name))
    files_.examine(torch_dirs_[0]);  // installing PyTorch changes the result
  // Clang also asks for the folders on the way to a header.
  if (!contains(file_name(name), ".") && contains(name, "/") == is_well_known(name))
    return std::nullopt;
  if (!is_well_known(name) && !installed_path(name)) return std::nullopt;
  return "#include <kjit/omitted.h>\n";
}

std::optional<std::string> HostHeaders::replacement(const std::string& path,
                                                    const std::string& text) const {
  if (failing_.contains(path) || file_name(path) == "Python.h")
    return "#include <kjit/omitted.h>\n";
  const std::optional<std::string> name = torch_name(path);
  if (!name) return std::nullopt;
  const bool is_installed = !path.starts_with(supplied_prefix);
  if (file_name(path) == "version.h" && is_torch_header(*name))
    return is_installed ? std::nullopt : std::optional(std::string());
  if (!with_torch_types_) return "#include <kjit/torch.h>\n";
  if (is_installed && serves_device_code(*name, text)) return std::nullopt;
  if (!name_included(path)) return "#include <kjit/torch.h>\n";
  // An installed PyTorch may lack a header that an older one had.
  const bool has_torch = std::ranges::any_of(
      torch_dirs_, [](const std::string& dir) { return is_directory(dir + "/c10"); });
  return has_torch ? "#include <kjit/torch_types.h>\n" : "#include <kjit/torch_imitation.h>\n";
}

void HostHeaders::note_includes(const Sources& own) {
  for (const auto& [path, text] : own) {
    if (!scanned_.insert(path).second) continue;
    for (std::string& name : compile::included_names(text)) included_.insert(std::move(name));
  }
}

std::optional<std::string> HostHeaders::name_included(const std::string& path) const {
  for (std::size_t at = path.find('/'); at != std::string::npos; at = path.find('/', at + 1)) {
    if (std::string name = path.substr(at + 1); included_.contains(name)) return name;
  }
  return std::nullopt;
}

bool HostHeaders::has_read_torch_file() const {
  bool any = false;
  files_.for_each_used([&](const std::string& path, const FileTracker::File& file) {
    any = any || (!file.text.empty() && is_torch_file(path));
  });
  return any;
}

bool HostHeaders::bring_in_torch_types() {
  bool uses_torch = false;
  files_.for_each_used([&](const std::string& path, const FileTracker::File& file) {
    uses_torch =
        uses_torch || (!file.text.empty() && is_torch_header(torch_name(path).value_or("")));
  });
  return uses_torch && !std::exchange(with_torch_types_, true);
}

// The header that led to the error is the last that the user included before the file with the
// error was opened.
// The headers that NVIDIA writes for NVRTC are never the cause.
std::optional<std::string> HostHeaders::toolkit_header_leading_to(
    const std::string& failing_file) const {
  if (!failing_file.starts_with('/')) return std::nullopt;
  const std::size_t limit = files_.peek(failing_file).order;
  std::pair<std::size_t, std::string> latest;
  files_.for_each_used([&](const std::string& path, const FileTracker::File& file) {
    if (file.order <= limit &&
        !starts_with_any(name_included(path).value_or(""),
                         "cuda/ cuda_ cooperative_groups mma.h") &&
        file.order > latest.first && !file.text.empty() && name_included(path) &&
        is_toolkit_file_(path))
      latest = {file.order, path};
  });
  if (latest.second.empty() || failing_.contains(latest.second)) return std::nullopt;
  return latest.second;
}

std::vector<std::string> HostHeaders::left_out() const {
  std::vector<std::string> names;
  files_.for_each_used([&](const std::string& path, const FileTracker::File& file) {
    if (file.text.empty() || (!path.starts_with(supplied_prefix) && !replacement(path, file.text)))
      return;
    if (const std::optional<std::string> name = name_included(path)) names.push_back(*name);
  });
  return names;
}

std::string HostHeaders::torch_note() const {
  bool imitated = false;
  files_.for_each_used([&](const std::string& path, const FileTracker::File& file) {
    imitated = imitated || (!file.text.empty() &&
                            contains(replacement(path, file.text).value_or(""), "imitation"));
  });
  return imitated ? "note: PyTorch is not installed, so at::Half and the like are kjit's imitations"
                  : "";
}

std::optional<std::string> HostHeaders::find_lost_macro(const Sources& own) const {
  std::vector<std::pair<std::string, std::string>>
      pending;  // a path, and the header that led to it
  files_.for_each_used([&](const std::string& path, const FileTracker::File& file) {
    if (file.text.empty() || is_torch_file(path)) return;
    if (failing_.contains(path)) pending.emplace_back(path, name_included(path).value_or(path));
    if (path.starts_with(supplied_prefix))
      pending.emplace_back("", path.substr(supplied_prefix.size()));
  });
  const auto is_versioned = [](const std::string& name) {
    return starts_with_any(name, "cublas cudnn cusparse nccl");
  };
  if (pending.empty() && std::ranges::none_of(included_, is_versioned)) return std::nullopt;
  std::set<std::string> tested;
  for (const auto& [path, text] : own) tested.merge(compile::tested_macros(text));
  for (const std::string& macro : tested) {  // kernel_headers.cpp has stand-ins for these libraries
    if (starts_with_any(
            macro, "CUBLAS_VER CUDNN_MAJOR CUDNN_VERSION CUSPARSE_VER NCCL_MAJOR NCCL_VERSION"))
      return fmt::format(
          "error: the source tests the macro {}, but only an offline compiler can read its header",
          macro);
  }
  // kjit supplies the macros of the standard headers, and the compiler's own are in no header.
  std::erase_if(tested, [](const std::string& name) {
    return starts_with_any(name,
                           "__CUDA __HIP __NV __cplusplus __GNU __clang __has_ __host__ __device__ "
                           "__global__ _WIN _MSC NDEBUG NULL M_PI");
  });
  std::set<std::string> seen;
  while (!pending.empty() && !tested.empty()) {
    auto [path, header] = pending.back();
    pending.pop_back();
    if (path.empty()) path = installed_path(header).value_or("");
    if (path.empty() || !seen.insert(path).second) continue;
    const std::string& text = files_.examine(path).text;
    for (const std::string& macro : compile::defined_macros(text)) {
      if (!tested.contains(macro)) continue;
      return fmt::format(
          "error: the source tests the macro {}, which <{}> defines, but only an offline compiler "
          "can read that header",
          macro, header);
    }
    for (const std::string& name : compile::included_names(text)) {
      if (!contains(name, ".") || name == "features.h" || name == "stddef.h") continue;
      if (const std::optional<std::string> next = installed_path(name))
        pending.emplace_back(*next, header);
    }
  }
  return std::nullopt;
}

}  // namespace kjit::host_code
