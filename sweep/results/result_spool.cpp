#include "sweep/results/result_spool.hpp"

#include <string>

#include "base/fd.hpp"

namespace kjit::sweep {
namespace {

void require_spooled(bool succeeded) {
  if (!succeeded)
    throw_errno("cannot keep the results in a temporary file in /tmp", ErrorCode::storage);
}

}  // namespace

// Each result follows its length.
void ResultSpool::add(std::size_t problem, std::string_view json) {
  if (!file_) file_.reset(std::tmpfile());
  require_spooled(file_ != nullptr);
  if (!has(problem)) extents_[problem].offset = std::ftell(file_.get());
  ++extents_[problem].count;
  const std::size_t size = json.size();
  require_spooled(std::fwrite(&size, sizeof(size), 1, file_.get()) == 1 &&
                  std::fwrite(json.data(), size, 1, file_.get()) == 1);
}

void ResultSpool::for_each(std::size_t problem,
                           const std::function<void(std::string_view)>& visit) const {
  const auto [offset, count] = extents_.at(problem);
  require_spooled(std::fseek(file_.get(), offset, SEEK_SET) == 0);
  std::string json;
  for (std::size_t i = 0; i < count; ++i) {
    std::size_t size = 0;
    require_spooled(std::fread(&size, sizeof(size), 1, file_.get()) == 1);
    json.resize(size);
    require_spooled(std::fread(json.data(), size, 1, file_.get()) == 1);
    visit(json);
  }
}

}  // namespace kjit::sweep
