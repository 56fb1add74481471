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
using CountIndex = device::Builtins::CountIndex;

// Successive launches fill their outputs with different bytes, which read as NaN or as a huge
// number of either sign. No single value is enough: fmaxf ignores a NaN, and a correct kernel may
// write any of these values, such as -1 in an i32.
std::uint8_t poison_for(ElementType type, std::uint32_t launch) {
  return std::array<std::uint8_t, 3>{0xfe, poison_byte(type), 0x7e}[launch % 3];
}

// One buffer of the arm under test.
struct CheckedBuffer {
  Buffer* buffer;
  std::uint8_t guard_byte;
  const Buffer* expected = nullptr;
  Tolerance tolerance{};
  // The counts for the launch being inspected:
  CountIndex before = 0, after = 0, compared = 0, changed = 0, poisoned = 0;

  const BufferSpec& spec() const { return buffer->spec(); }
  Region data() const { return buffer->copy(0); }
  Region guard_before() const {
    return {data().address - Buffer::guard_bytes, Buffer::guard_bytes};
  }
  Region guard_after() const { return {data().address + data().bytes, Buffer::guard_bytes}; }
};

std::string elements(const Count& count, const CheckedBuffer& checked) {
  return fmt::format("{} of {} elements", count.count, checked.spec().count);
}

class Checker {
 public:
  Checker(Context& context, device::Resources& resources, const protocol::Check& request)
      : context_(context),
        device_(context.device()),
        arm_(device_, resources, request.arm),
        capture_(request.capture) {
    for (Buffer* buffer : arm_.buffers()) {
      buffer->reserve_copies(1);
      // An input's guards hold poison, so that reading past its end yields NaN. Other buffers get
      // guard bytes that differ from each other, so that copying one guard onto another is
      // detected.
      const bool is_input = buffer->spec().role == BufferRole::in;
      buffers_.push_back({buffer, is_input
                                      ? poison_byte(buffer->spec().type)
                                      : static_cast<std::uint8_t>(0xa0 + buffers_.size() % 16)});
    }
    for (const protocol::Expectation& expectation : request.expectations)
      expect(resources, expectation);
    arm_.pack([](const Buffer& buffer) { return buffer.copy(0).address; }, packed_);
  }

  CheckReport run(std::uint32_t launches) {
    // A launch that passes leaves the guards and the inputs as the next one needs them.
    for (const CheckedBuffer& checked : buffers_) {
      device_.set(checked.guard_before(), checked.guard_byte);
      device_.set(checked.guard_after(), checked.guard_byte);
    }
    for (launch_ = 1; launch_ <= std::max(launches, 1U) && report_.ok(); ++launch_) {
      reset_and_launch(launch_);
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
    for (CheckedBuffer& checked : buffers_) {
      if (checked.buffer != &output) continue;
      checked.expected = &values;
      checked.tolerance = expectation.tolerance;
      ++report_.compared;
    }
  }

  void reset_and_launch(std::uint32_t launch) {
    for (const CheckedBuffer& checked : buffers_) {
      const BufferRole role = checked.spec().role;
      if (role == BufferRole::out) {
        device_.set(checked.data(), poison_for(checked.spec().type, launch));
      } else if (launch == 1 || role == BufferRole::inout ||
                 (role == BufferRole::in && !report_.ok())) {
        checked.buffer->refresh_copies(1);
      }
    }
    context_.watchdog().watch([&] {
      arm_.set_symbols();
      arm_.launch(packed_);
      device_.synchronize();
    });
  }

  void inspect() {
    device::Builtins& builtins = context_.builtins();
    for (CheckedBuffer& checked : buffers_) {
      const BufferSpec& spec = checked.spec();
      checked.before = builtins.count_other_bytes(checked.guard_before(), checked.guard_byte);
      checked.after = builtins.count_other_bytes(checked.guard_after(), checked.guard_byte);
      if (is_output(spec.role))
        checked.poisoned =
            builtins.count_marked(checked.data(), spec.type, poison_for(spec.type, launch_));
      if (spec.role == BufferRole::in || spec.role == BufferRole::inout) {
        checked.changed = builtins.compare(checked.data(), checked.buffer->original().address,
                                           spec.type, exact());
      }
      if (checked.expected != nullptr) {
        const device::Address expected = checked.expected->original().address;
        if (capture_) device_.copy(expected, checked.data().address, checked.data().bytes);
        checked.compared = builtins.compare(checked.data(), expected, spec.type, checked.tolerance);
      }
    }
    const std::vector<Count> counts = builtins.collect();
    std::vector<const CheckedBuffer*> maybe_unwritten;
    for (const CheckedBuffer& checked : buffers_) {
      check_guards(checked, counts[checked.before], counts[checked.after]);
      if (checked.spec().role == BufferRole::in) check_values(checked, counts[checked.changed]);
      if (checked.expected != nullptr) check_values(checked, counts[checked.compared]);
      if (checked.spec().role == BufferRole::inout && checked.expected != nullptr &&
          counts[checked.changed].count == 0 && counts[checked.compared].count > 0) {
        report_.findings.push_back({Defect::unwritten, checked.spec().name, checked.spec().count, 0,
                                    0, checked.spec().name + " was left as it started"});
      }
      if (checked.spec().role == BufferRole::out && counts[checked.poisoned].count > 0)
        maybe_unwritten.push_back(&checked);
    }
    if (!maybe_unwritten.empty()) find_unwritten(maybe_unwritten);
    if (report_.ok()) require_finite_reference(counts);
  }

  void check_guards(const CheckedBuffer& checked, const Count& before, const Count& after) {
    const auto report = [&](const Count& count, const char* where, std::uint64_t origin) {
      if (count.count == 0) return;
      const auto first = static_cast<std::int64_t>(origin + count.first);
      report_.findings.push_back({Defect::out_of_bounds, checked.spec().name, count.count, first, 0,
                                  fmt::format("{}: {} bytes were written {}, the first at byte {}",
                                              checked.spec().name, count.count, where, first)});
    };
    report(before, "before its start", -Buffer::guard_bytes);
    report(after, "past its end", checked.data().bytes);
  }

  void check_values(const CheckedBuffer& checked, const Count& count) {
    const bool is_input = checked.spec().role == BufferRole::in;
    if (!is_input) report_.max_error = std::max(report_.max_error, count.max_error);
    if (count.count == 0) return;
    const std::string error = std::isinf(count.max_error)
                                  ? "NaN or infinity is among them"
                                  : fmt::format("the largest error is {:.3g}", count.max_error);
    report_.findings.push_back(
        {is_input ? Defect::input_changed : Defect::differs, checked.spec().name, count.count,
         static_cast<std::int64_t>(count.first), count.max_error,
         is_input ? fmt::format("{}: {} of this input were changed, the first at index {}",
                                checked.spec().name, elements(count, checked), count.first)
                  : fmt::format("{}: {} differ, the first at index {}; {}", checked.spec().name,
                                elements(count, checked), count.first, error)});
  }

  void find_unwritten(const std::vector<const CheckedBuffer*>& maybe_unwritten) {
    std::deque<device::Memory> earlier;
    for (const CheckedBuffer* checked : maybe_unwritten) {
      device_.copy(earlier.emplace_back(device_, checked->data().bytes).address(),
                   checked->data().address, checked->data().bytes);
    }
    reset_and_launch(launch_ + 1);
    for (std::size_t i = 0; i < maybe_unwritten.size(); ++i) {
      const ElementType type = maybe_unwritten[i]->spec().type;
      context_.builtins().count_marked(maybe_unwritten[i]->data(), type,
                                       poison_for(type, launch_ + 1), earlier[i].address(),
                                       poison_for(type, launch_));
    }
    const std::vector<Count> counts = context_.builtins().collect();
    for (std::size_t i = 0; i < maybe_unwritten.size(); ++i) {
      if (counts[i].count == 0) continue;
      const std::string& name = maybe_unwritten[i]->spec().name;
      report_.findings.insert(
          report_.findings.begin(),
          {Defect::unwritten, name, counts[i].count, static_cast<std::int64_t>(counts[i].first), 0,
           fmt::format("{}: {} were never written, the first at index {}", name,
                       elements(counts[i], *maybe_unwritten[i]), counts[i].first)});
    }
  }

  void require_finite_reference(const std::vector<Count>& counts) const {
    for (const CheckedBuffer& checked : buffers_) {
      if (checked.expected == nullptr || counts[checked.poisoned].not_finite < checked.spec().count)
        continue;
      throw Error(
          ErrorCode::bad_reference,
          fmt::format("{}: the reference gives only NaN or infinity, which would prove nothing",
                      checked.spec().name));
    }
  }

  Context& context_;
  device::Device& device_;
  device::Arm arm_;
  bool capture_;
  std::uint32_t launch_ = 0;  // from 1
  std::vector<CheckedBuffer> buffers_;
  device::Arm::Packed packed_;
  CheckReport report_;
};

}  // namespace

std::uint8_t poison_byte(ElementType type) { return type == ElementType::f8e4m3fnuz ? 0x80 : 0xff; }

CheckReport check(Context& context, device::Resources& resources, const protocol::Check& request) {
  return Checker(context, resources, request).run(request.options.launches);
}

}  // namespace kjit::measure
