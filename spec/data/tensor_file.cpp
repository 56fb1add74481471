#include "spec/data/tensor_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "base/files.hpp"
#include "base/text.hpp"
#include "spec/data/archives.hpp"
#include "spec/data/npy.hpp"

namespace kjit::spec {
namespace {

StoredTensor find_in(const Archive& archive, const std::string& name) {
  constexpr std::size_t max_listed_names = 8;
  if (archive.contains(name)) return archive.at(name)();
  if (name.empty() && archive.size() == 1) return archive.begin()->second();
  std::vector<std::string> names;
  for (const auto& [known, open] : archive) names.push_back(known);
  const std::string advice = name.empty() ? "" : did_you_mean(name, names);
  reject("{}{}", name.empty() ? "name a tensor after a colon" : "there is no such tensor",
         !advice.empty()
             ? advice
             : fmt::format(
                   "; it has {}{}{}", names.empty() ? "none" : "",
                   join(std::span(names).first(std::min(names.size(), max_listed_names)), ", "),
                   names.size() > max_listed_names ? ", and more" : ""));
}

StoredTensor open_tensor(const TensorName& tensor) {
  const std::string lower = lowercase(tensor.file);
  if (lower.ends_with(".pt") || lower.ends_with(".pth")) {
    reject(
        "it is a Python pickle, which kjit does not run; convert it with\n  python3 -c 'import "
        "sys, torch, safetensors.torch as s; t = torch.load(sys.argv[1], map_location=\"cpu\"); "
        "s.save_file({{k: v.contiguous().clone() for k, v in (t if isinstance(t, dict) else "
        "{{\"x\": t}}).items()}}, sys.argv[1] + \".safetensors\")' '{}'",
        replace_all(tensor.file, "'", R"('\'')"));
  }
  const BinaryFile file(tensor.file);
  if (lower.ends_with(".safetensors")) return find_in(open_safetensors(file), tensor.name);
  if (lower.ends_with(".npz")) return find_in(open_npz(file), tensor.name);
  return open_npy(file.reader_from(0), file.size());
}

template <class Work>
auto with_tensor(const std::string& tensor, Work work) {
  try {
    return work(open_tensor(TensorName(tensor)));
  } catch (const Error& error) {
    reject("cannot use {}: {}", tensor, error.what());
  }
}

}  // namespace

TensorName::TensorName(const std::string& text) : file(text) {
  for (const std::string_view ending : {".safetensors:", ".npz:", ".pt:", ".pth:"}) {
    const std::size_t at = lowercase(text).find(ending);
    if (at == std::string::npos || is_file(text)) continue;
    file = text.substr(0, at + ending.size() - 1);
    name = text.substr(at + ending.size());
    return;
  }
}

TensorSize measure_tensor(const std::string& tensor, ElementType type) {
  return with_tensor(tensor, [&](const StoredTensor& stored) {
    return TensorSize{stored.count_as(type), stored.is_plain_bytes && size_of(type) > 1
                                                 ? std::vector<std::uint64_t>()
                                                 : stored.shape};
  });
}

std::string read_tensor(const std::string& tensor, ElementType type) {
  return with_tensor(tensor, [&](const StoredTensor& stored) { return stored.decode(type); });
}

}  // namespace kjit::spec
