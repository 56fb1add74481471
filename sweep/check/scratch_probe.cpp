#include "sweep/check/scratch_probe.hpp"

#include <algorithm>
#include <optional>

#include "sweep/check/buffer_cache.hpp"

namespace kjit::sweep {
namespace {

using spec::BufferNames;

template <class Names>
bool has(const Names& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

template <class Names>
BufferNames those_in(BufferNames names, const Names& wanted) {
  std::erase_if(names, [&](const std::string& name) { return !has(wanted, name); });
  return names;
}

// Nothing if the kernel faults or hangs, which is no bug where it is given poison for zeros.
std::optional<CheckReport> try_check(const ScratchProbe::RunCheck& check, const BufferNames& zeroed,
                                     const BufferNames& poisoned) try {
  return check(zeroed, poisoned);
} catch (const Error& error) {
  if (!is_kernels_fault(error)) throw;
  return std::nullopt;
}

}  // namespace

ScratchProbe::Finding ScratchProbe::run(const std::string& kernel, const BufferNames& scratch,
                                        const RunCheck& check) {
  Siblings& siblings = kernels_[kernel];

  // Most configurations treat their scratch as their siblings do, and then one check is enough.
  if (const BufferNames guess = those_in(scratch, siblings.ignored);
      !guess.empty() && !siblings.needed_zeros) {
    const std::optional<CheckReport> report = try_check(check, {}, guess);
    if (report && report->ok() &&
        those_in(scratch, report->dirty_scratch) == those_in(guess, report->dirty_scratch))
      return {*report};
  }

  Finding found{check(scratch, {})};
  if (!found.report.ok()) return found;
  for (const std::string& name : those_in(scratch, found.report.dirty_scratch)) {
    BufferNames others = scratch;
    std::erase(others, name);
    const std::optional<CheckReport> report =
        siblings.fatal.contains(name) ? std::nullopt : try_check(check, others, {name});
    if (!report) siblings.fatal.insert(name);
    if (report && report->ok()) {
      siblings.ignored.insert(name);
    } else {
      found.zeroed.push_back(name);
    }
  }
  siblings.needed_zeros = !found.zeroed.empty();
  return found;
}

}  // namespace kjit::sweep
