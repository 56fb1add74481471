#include "kjit/op.hpp"

#include "base/file_kind.hpp"
#include "op/bundled_winners.hpp"

namespace kjit {
namespace {

std::shared_ptr<op::Dispatcher> dispatcher_for(std::string bytes, const std::string& name,
                                               const LoadOptions& options) {
  return std::make_shared<op::Dispatcher>(
      winners_in(op::read_bundle(std::move(bytes), name), name, options));
}

}  // namespace

Op Op::load(const std::string& path, const LoadOptions& options) {
  return Op(dispatcher_for(read_bundle_file(path), path, options));
}

Op Op::from_memory(const void* bytes, std::size_t size, const LoadOptions& options) {
  return Op(dispatcher_for({static_cast<const char*>(bytes), size}, "the bundle", options));
}

Call Op::plan(Items<Dimension> dimensions) const { return dispatcher_->plan(dimensions, nullptr); }

Call Op::plan(Items<Dimension> dimensions, const Prepared& prepared) const {
  return dispatcher_->plan(dimensions, &prepared.layout());
}

Backend Op::backend() const { return dispatcher_->backend(); }

}  // namespace kjit
