#include "daemon/measure/inspector.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <deque>

#include "daemon/measure/poison.hpp"

namespace kjit::measure {
namespace {

using device::Buffer;
using device::Count;

// Where one subject's counts are, among those that the built-in kernels return.
struct CountIndices {
  device::Builtins::CountIndex before = 0, after = 0, compared = 0, changed = 0, poisoned = 0,
                               nonzero = 0;
};

std::string elements(const Count& count, const Inspector::Subject& subject) {
  return fmt::format("{} of {} elements", count.count, subject.spec().count);
}

CountIndices start_counting(device::Builtins& builtins, const Inspector::Subject& subject,
                            std::uint32_t launch) {
  const BufferSpec& spec = subject.spec();
  CountIndices indices;
  if (subject.guard_byte) {
    indices.before = builtins.count_other_bytes(subject.guard_before(), *subject.guard_byte);
    indices.after = builtins.count_other_bytes(subject.guard_after(), *subject.guard_byte);
  }
  if (is_output(spec.role))
    indices.poisoned =
        builtins.count_marked(subject.data(), spec.type, poison_byte(spec.type, launch));
  if (spec.role == BufferRole::scratch)
    indices.nonzero = builtins.count_other_bytes(subject.data(), 0);
  if (subject.start != 0)
    indices.changed = builtins.compare(subject.data(), subject.start, spec.type, exact());
  if (subject.expected != 0)
    indices.compared =
        builtins.compare(subject.data(), subject.expected, spec.type, subject.tolerance);
  return indices;
}

}  // namespace

Inspector::Inspector(Context& context, const std::vector<Buffer*>& buffers) : context_(context) {
  for (Buffer* buffer : buffers) subjects_.push_back({buffer});
}

void Inspector::expect(device::Resources& resources,
                       std::span<const protocol::Expectation> expectations,
                       const std::vector<Buffer*>& outputs) {
  for (const protocol::Expectation& expectation : expectations) {
    const Buffer& output = resources.buffer(expectation.output);
    const Buffer& values = resources.buffer(expectation.values);
    if (!is_output(output.spec().role) || values.spec().type != output.spec().type ||
        values.spec().count != output.spec().count) {
      throw Error(ErrorCode::invalid_argument,
                  fmt::format("{} must be an output with the type and size of its reference",
                              output.spec().name));
    }
    const auto found = std::ranges::find(outputs, &output);
    if (found == outputs.end()) {
      report_.unreached.push_back(output.spec().name);
      continue;
    }
    Subject& subject = subjects_.at(found - outputs.begin());
    subject.expected = values.original().address;
    subject.tolerance = expectation.tolerance;
    ++report_.compared;
  }
  for (const Subject& subject : subjects_) {
    if (is_output(subject.spec().role) && subject.expected == 0)
      report_.uncompared.push_back(subject.spec().name);
  }
}

void Inspector::poison_outputs(std::uint32_t launch) {
  for (const Subject& subject : subjects_) {
    if (subject.spec().role == BufferRole::out)
      context_.device().set(subject.data(), poison_byte(subject.spec().type, launch));
  }
}

void Inspector::inspect(std::uint32_t launch, const Relaunch& relaunch) {
  std::vector<CountIndices> indices;
  indices.reserve(subjects_.size());
  for (const Subject& subject : subjects_)
    indices.push_back(start_counting(context_.builtins(), subject, launch));
  const std::vector<Count> counts = context_.builtins().collect();

  std::vector<const Subject*> suspects;
  const Subject* never_finite = nullptr;
  for (std::size_t i = 0; i < subjects_.size(); ++i) {
    const Subject& subject = subjects_[i];
    const BufferSpec& spec = subject.spec();
    const auto& [before, after, compared, changed, poisoned, nonzero] = indices[i];
    if (subject.guard_byte) check_guards(subject, counts[before], counts[after]);
    if (spec.role == BufferRole::in && subject.start != 0) check_values(subject, counts[changed]);
    if (spec.role == BufferRole::out && counts[poisoned].count > 0) suspects.push_back(&subject);
    if (spec.role == BufferRole::scratch && counts[nonzero].count > 0 &&
        std::ranges::count(report_.dirty_scratch, spec.name) == 0)
      report_.dirty_scratch.push_back(spec.name);
    if (subject.expected == 0) continue;
    check_values(subject, counts[compared]);
    if (subject.start != 0 && counts[changed].count == 0 && counts[compared].count > 0)
      report_.findings.push_back(
          {Defect::unwritten, spec.name, spec.count, 0, 0, spec.name + " was left as it started"});
    if (counts[poisoned].not_finite == spec.count) never_finite = &subject;
  }
  if (!suspects.empty()) find_unwritten(suspects, launch, relaunch);
  if (report_.ok() && never_finite != nullptr) {
    throw Error(
        ErrorCode::bad_reference,
        fmt::format("{}: the reference gives only NaN or infinity, which would prove nothing",
                    never_finite->spec().name));
  }
}

void Inspector::check_guards(const Subject& subject, const Count& before, const Count& after) {
  const auto report = [&](const Count& count, const char* where, std::uint64_t origin) {
    if (count.count == 0) return;
    const auto first = static_cast<std::int64_t>(origin + count.first);
    report_.findings.push_back({Defect::out_of_bounds, subject.spec().name, count.count, first, 0,
                                fmt::format("{}: {} bytes were written {}, the first at byte {}",
                                            subject.spec().name, count.count, where, first)});
  };
  report(before, "before its start", -Buffer::guard_bytes);
  report(after, "past its end", subject.data().bytes);
}

void Inspector::check_values(const Subject& subject, const Count& count) {
  const bool is_input = subject.spec().role == BufferRole::in;
  if (!is_input) report_.max_error = std::max(report_.max_error, count.max_error);
  if (count.count == 0) return;
  const std::string error = std::isinf(count.max_error)
                                ? "NaN or infinity is among them"
                                : fmt::format("the largest error is {:.3g}", count.max_error);
  report_.findings.push_back(
      {is_input ? Defect::input_changed : Defect::differs, subject.spec().name, count.count,
       static_cast<std::int64_t>(count.first), count.max_error,
       is_input ? fmt::format("{}: {} of this input were changed, the first at index {}",
                              subject.spec().name, elements(count, subject), count.first)
                : fmt::format("{}: {} differ, the first at index {}; {}", subject.spec().name,
                              elements(count, subject), count.first, error)});
}

void Inspector::find_unwritten(const std::vector<const Subject*>& suspects, std::uint32_t launch,
                               const Relaunch& relaunch) {
  device::Device& device = context_.device();
  std::deque<device::Memory> earlier;
  for (const Subject* suspect : suspects) {
    const auto [address, bytes] = suspect->data();
    device.copy(earlier.emplace_back(device, bytes).address(), address, bytes);
  }
  relaunch(launch + 1);
  for (std::size_t i = 0; i < suspects.size(); ++i) {
    const ElementType type = suspects[i]->spec().type;
    context_.builtins().count_marked(suspects[i]->data(), type, poison_byte(type, launch + 1),
                                     earlier[i].address(), poison_byte(type, launch));
  }
  const std::vector<Count> counts = context_.builtins().collect();
  for (std::size_t i = 0; i < suspects.size(); ++i) {
    if (counts[i].count == 0) continue;
    const std::string& name = suspects[i]->spec().name;
    report_.findings.insert(
        report_.findings.begin(),
        {Defect::unwritten, name, counts[i].count, static_cast<std::int64_t>(counts[i].first), 0,
         fmt::format("{}: {} were never written, the first at index {}", name,
                     elements(counts[i], *suspects[i]), counts[i].first)});
  }
}

}  // namespace kjit::measure
