#include "daemon/measure/late_producer.hpp"

#include <fmt/core.h>

#include <cstring>
#include <map>
#include <mutex>

#include "daemon/measure/poison.hpp"

namespace kjit::measure {

bool LateProducer::works_on(const device::Device& device) {
  return device.driver().has_pdl() || device.info().backend == Backend::host;
}

LateProducer::LateProducer(Context& context, const device::Arm& arm,
                           const std::vector<Inspector::Subject>& subjects)
    : context_(context), device_(context.device()), arm_(arm), steps_(arm.request().steps.size()) {
  std::map<const Inspector::Subject*, device::Address> saved;
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    if (!arm.request().steps[i].geometry.pdl) continue;
    std::vector<builtin::Copy>& copies = steps_[i].copies;
    for (const Inspector::Subject& subject : subjects) {
      // Poison in a pointer table would cause a fault, which ends the worker.
      if (arm.may_read_early(i, *subject.buffer) || subject.buffer->is_table()) continue;
      const auto [address, bytes] = subject.data();
      if (subject.spec().role == BufferRole::in) saved[&subject] = subject.start;
      if (!saved.contains(&subject))
        saved[&subject] = memory_.emplace_back(device_, bytes).address();
      device::Address snapshot = 0;
      if (subject.spec().role != BufferRole::in) {
        snapshot = memory_.emplace_back(device_, bytes).address();
        copies.push_back({runtime::as_pointer(snapshot), runtime::as_pointer(address), bytes});
      }
      steps_[i].buffers.push_back({&subject, saved[&subject], snapshot});
      copies.push_back({runtime::as_pointer(address), runtime::as_pointer(saved[&subject]), bytes});
    }
    if (copies.empty()) continue;
    const std::string_view bytes(reinterpret_cast<const char*>(copies.data()),
                                 copies.size() * sizeof copies[0]);
    steps_[i].copies_on_device = memory_.emplace_back(device_, bytes.size()).region();
    device_.upload(steps_[i].copies_on_device.address, bytes);
  }
}

// Integers get zeros, since they may be indices.
std::uint8_t LateProducer::filling_of(const Withheld& buffer) const {
  const ElementType type = buffer.subject->spec().type;
  return is_floating(type) ? poison_byte(type, launch_) : 0;
}

void LateProducer::withhold(const Step& step) const {
  for (const Withheld& buffer : step.buffers) {
    const device::Region data = buffer.subject->data();
    if (buffer.snapshot != 0) device_.copy(buffer.saved, data.address, data.bytes);
    device_.set(data, filling_of(buffer));
  }
}

std::vector<Finding> LateProducer::early_writes() const {
  std::vector<Finding> findings;
  for (const Step& step : steps_) {
    for (const Withheld& buffer : step.buffers) {
      if (buffer.snapshot == 0) continue;
      const device::Region snapshot{buffer.snapshot, buffer.subject->data().bytes};
      const auto index = context_.builtins().count_other_bytes(snapshot, filling_of(buffer));
      const device::Count written = context_.builtins().collect().at(index);
      if (written.count == 0) continue;
      const BufferSpec& spec = buffer.subject->spec();
      const std::uint64_t size = size_of(spec.type);
      const auto first = static_cast<std::int64_t>(written.first / size);
      findings.push_back(
          {Defect::input_changed, spec.name, (written.count + size - 1) / size, first, 0,
           fmt::format("{} is written early, the first at index {}", spec.name, first)});
    }
  }
  return findings;
}

void LateProducer::launch_on_host(device::Arm::Packed& packed,
                                  runtime::Perturbation perturbation) const {
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    arm_.zero_scratch(i, packed);
    withhold(steps_[i]);
    std::once_flag once;
    perturbation.on_wait = [&] {
      std::call_once(once, [&] {
        for (const builtin::Copy& copy : steps_[i].copies)
          std::memcpy(copy.to, copy.from, copy.bytes);
      });
    };
    device_.driver().perturb(perturbation);
    arm_.launch_step(i, packed);
    perturbation.on_wait();
  }
}

// In a graph, no delay on the CPU can come between the producer and the kernel.
void LateProducer::launch(device::Arm::Packed& packed, std::uint32_t launch,
                          runtime::Perturbation perturbation) {
  launch_ = launch;
  if (device_.info().backend == Backend::host)
    return launch_on_host(packed, std::move(perturbation));
  const device::Work all_steps = [&] {
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      arm_.zero_scratch(i, packed);
      withhold(steps_[i]);
      if (!steps_[i].buffers.empty()) context_.builtins().write_late(steps_[i].copies_on_device);
      arm_.launch_step(i, packed);
    }
  };
  device_.record([] {}, all_steps)();
}

}  // namespace kjit::measure
