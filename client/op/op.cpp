#include "kjit/op.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "base/text.hpp"
#include "client/op/bundle.hpp"
#include "client/op/dispatcher.hpp"

namespace kjit {
namespace {

bool can_run(const DeviceInfo& tuned, const DeviceInfo& device) {
  return tuned.arch == device.arch ||
         (device.backend == Backend::host && device.arch.starts_with(tuned.arch));
}

std::vector<dispatch::Catalog> catalogs_for(const dispatch::Bundle& bundle, const std::string& name,
                                            const DeviceInfo& device, bool any_model) {
  std::vector<const dispatch::BundlePart*> usable;
  for (const dispatch::BundlePart& part : bundle.parts) {
    if (can_run(part.catalog.device, device)) usable.push_back(&part);
  }
  const auto is_this_model = [&](const dispatch::BundlePart* part) {
    return part->catalog.device.name == device.name;
  };
  const bool has_this_model = std::ranges::any_of(usable, is_this_model);
  if (usable.empty() || (!has_this_model && !any_model && device.backend != Backend::host)) {
    const auto model = [](const DeviceInfo& gpu) { return concat(gpu.name, " (", gpu.arch, ")"); };
    throw Error(ErrorCode::unsupported,
                concat(name, " was tuned on ",
                       join(bundle.parts, " and ",
                            [&](const auto& part) { return model(part.catalog.device); }),
                       ", but this is ", model(device), "; bundle a sweep from this model too",
                       usable.empty() ? "" : ", or set LoadOptions::any_model"));
  }
  std::vector<dispatch::Catalog> catalogs;
  for (const dispatch::BundlePart* part : usable) {
    if (!has_this_model || is_this_model(part)) catalogs.push_back(part->catalog);
  }
  return catalogs;
}

std::shared_ptr<dispatch::Dispatcher> dispatcher_for(std::string bytes, const std::string& name,
                                                     const LoadOptions& options) {
  dispatch::Bundle bundle = dispatch::read_bundle(std::move(bytes), name);
  const Backend backend = bundle.parts[0].catalog.device.backend;
  return std::make_shared<dispatch::Dispatcher>(dispatch::WinnerSource{
      name, backend, [bundle = std::move(bundle), name, options](const DeviceInfo& device) {
        return catalogs_for(bundle, name, device, options.any_model);
      }});
}

}  // namespace

Op Op::load(const std::string& path, const LoadOptions& options) {
  return Op(dispatcher_for(read_file(path), path, options));
}

Op Op::from_memory(const void* bytes, std::size_t size, const LoadOptions& options) {
  return Op(dispatcher_for({static_cast<const char*>(bytes), size}, "the bundle", options));
}

Call Op::plan(Items<Dimension> dimensions) const {
  return Call(dispatcher_->plan(dimensions, nullptr));
}

Call Op::plan(Items<Dimension> dimensions, const Prepared& prepared) const {
  return Call(dispatcher_->plan(dimensions, &prepared.layout()));
}

Backend Op::backend() const { return dispatcher_->backend(); }

}  // namespace kjit
