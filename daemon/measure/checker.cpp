#include "daemon/measure/checker.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>

#include "daemon/device/arm.hpp"

namespace kjit::measure {
namespace {

using device::Buffer;
using device::Count;
using device::Region;
using Ticket = device::Builtins::Ticket;

// Launches take these in turn: NaN, then a huge number of each sign. No one value will do, since
// fmaxf ignores a NaN, and a kernel may rightly write any of them, as -1 in an i32.
std::uint8_t poison_for(ElementType type, std::uint32_t launch) {
  return std::array<std::uint8_t, 3>{0xfe, poison_byte(type), 0x7e}[launch % 3];
}

// One buffer of the arm under test.
struct Subject {
  Buffer* buffer;
  std::uint8_t guard_byte;
  const Buffer* expected = nullptr;
  Tolerance tolerance{};
  // Of the launch being inspected:
  Ticket before = 0, after = 0, compared = 0, changed = 0, census = 0;

  const BufferSpec& spec() const { return buffer->spec(); }
  Region data() const { return buffer->copy(0); }
  Region guard_before() const {
    return {data().address - Buffer::guard_bytes, Buffer::guard_bytes};
  }
  Region guard_after() const { return {data().address + data().bytes, Buffer::guard_bytes}; }
};

std::string elements(const Count& count, const Subject& subject) {
  return fmt::format("{} of {} elements", count.count, subject.spec().count);
}

class Checker {
 public:
  Checker(Tools& tools, device::Resources& resources, const protocol::Check& request)
      : tools_(tools),
        device_(tools.device()),
        arm_(device_, resources, request.arm),
        capture_(request.capture) {
    for (Buffer* buffer : arm_.buffers()) {
      buffer->reserve_copies(1);
      // Reading past an input yields NaN. The other guards differ from each other and from that, so
      // that one guard copied onto another shows.
      const bool is_input = buffer->spec().role == BufferRole::in;
      subjects_.push_back({buffer, is_input
                                       ? poison_byte(buffer->spec().type)
                                       : static_cast<std::uint8_t>(0xa0 + subjects_.size() % 16)});
    }
    for (const protocol::Expectation& expectation : request.expectations)
      expect(resources, expectation);
    arm_.pack([](const Buffer& buffer) { return buffer.copy(0).address; }, packed_);
  }

  CheckReport run(std::uint32_t launches) {
    // A launch that passes leaves the guards and the inputs as the next one needs them.
    for (const Subject& subject : subjects_) {
      device_.set(subject.guard_before(), subject.guard_byte);
      device_.set(subject.guard_after(), subject.guard_byte);
    }
    for (launch_ = 1; launch_ <= std::max(launches, 1U) && report_.ok(); ++launch_) {
      launch_afresh(launch_);
      inspect();
      if (launch_ == 1) continue;
      for (Finding& finding : report_.findings) {
        finding.message += fmt::format(
            ", on launch {}: a race, state that is not restored, or an output that is read",
            launch_);
      }
    }
    return report_;
  }

 private:
  void expect(device::Resources& resources, const protocol::Expectation& expectation) {
    const Buffer& output = resources.buffer(expectation.output);
    const Buffer& values = resources.buffer(expectation.values);
    if (!is_output(output.spec().role) || values.spec().type != output.spec().type ||
        values.spec().count != output.spec().count) {
      throw Error(ErrorCode::invalid_argument,
                  fmt::format("{} must be an output with the type and size of its reference",
                              output.spec().name));
    }
    for (Subject& subject : subjects_) {
      if (subject.buffer != &output) continue;
      subject.expected = &values;
      subject.tolerance = expectation.tolerance;
      ++report_.compared;
    }
  }

  void launch_afresh(std::uint32_t launch) {
    for (const Subject& subject : subjects_) {
      const BufferRole role = subject.spec().role;
      if (role == BufferRole::out) {
        device_.set(subject.data(), poison_for(subject.spec().type, launch));
      } else if (launch == 1 || role == BufferRole::inout ||
                 (role == BufferRole::in && !report_.ok())) {
        subject.buffer->refresh_copies(1);
      }
    }
    tools_.watchdog().watch([&] {
      arm_.set_symbols();
      arm_.launch(packed_);
      device_.synchronize();
    });
  }

  void inspect() {
    device::Builtins& builtins = tools_.builtins();
    for (Subject& subject : subjects_) {
      const BufferSpec& spec = subject.spec();
      subject.before = builtins.count_other_bytes(subject.guard_before(), subject.guard_byte);
      subject.after = builtins.count_other_bytes(subject.guard_after(), subject.guard_byte);
      if (is_output(spec.role))
        subject.census =
            builtins.count_marked(subject.data(), spec.type, poison_for(spec.type, launch_));
      if (spec.role == BufferRole::in || spec.role == BufferRole::inout) {
        subject.changed = builtins.compare(subject.data(), subject.buffer->original().address,
                                           spec.type, exact());
      }
      if (subject.expected != nullptr) {
        const device::Address expected = subject.expected->original().address;
        if (capture_) device_.copy(expected, subject.data().address, subject.data().bytes);
        subject.compared = builtins.compare(subject.data(), expected, spec.type, subject.tolerance);
      }
    }
    const std::vector<Count> counts = builtins.collect();
    std::vector<const Subject*> suspects;
    for (const Subject& subject : subjects_) {
      judge_guards(subject, counts[subject.before], counts[subject.after]);
      if (subject.spec().role == BufferRole::in) judge_values(subject, counts[subject.changed]);
      if (subject.expected != nullptr) judge_values(subject, counts[subject.compared]);
      if (subject.spec().role == BufferRole::inout && subject.expected != nullptr &&
          counts[subject.changed].count == 0 && counts[subject.compared].count > 0) {
        report_.findings.push_back({Defect::unwritten, subject.spec().name, subject.spec().count, 0,
                                    0, subject.spec().name + " was left as it started"});
      }
      if (subject.spec().role == BufferRole::out && counts[subject.census].count > 0)
        suspects.push_back(&subject);
    }
    if (!suspects.empty()) find_unwritten(suspects);
    if (report_.ok()) refuse_vacuous_reference(counts);
  }

  void judge_guards(const Subject& subject, const Count& before, const Count& after) {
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

  void judge_values(const Subject& subject, const Count& count) {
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

  void find_unwritten(const std::vector<const Subject*>& suspects) {
    std::deque<device::Memory> earlier;
    for (const Subject* subject : suspects) {
      device_.copy(earlier.emplace_back(device_, subject->data().bytes).address(),
                   subject->data().address, subject->data().bytes);
    }
    launch_afresh(launch_ + 1);
    for (std::size_t i = 0; i < suspects.size(); ++i) {
      const ElementType type = suspects[i]->spec().type;
      tools_.builtins().count_marked(suspects[i]->data(), type, poison_for(type, launch_ + 1),
                                     earlier[i].address(), poison_for(type, launch_));
    }
    const std::vector<Count> counts = tools_.builtins().collect();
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

  void refuse_vacuous_reference(const std::vector<Count>& counts) const {
    for (const Subject& subject : subjects_) {
      if (subject.expected == nullptr || counts[subject.census].not_finite < subject.spec().count)
        continue;
      throw Error(
          ErrorCode::bad_reference,
          fmt::format("{}: the reference gives only NaN or infinity, which would prove nothing",
                      subject.spec().name));
    }
  }

  Tools& tools_;
  device::Device& device_;
  device::Arm arm_;
  bool capture_;
  std::uint32_t launch_ = 0;  // from 1
  std::vector<Subject> subjects_;
  device::Arm::Packed packed_;
  CheckReport report_;
};

}  // namespace

std::uint8_t poison_byte(ElementType type) { return type == ElementType::f8e4m3fnuz ? 0x80 : 0xff; }

CheckReport check(Tools& tools, device::Resources& resources, const protocol::Check& request) {
  return Checker(tools, resources, request).run(request.options.launches);
}

}  // namespace kjit::measure
