#include "daemon/measure/late_producer.hpp"

#include <map>
#include <mutex>

#include "daemon/headers/common/kjit/builtin_abi.h"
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
    std::vector<builtin::Copy> copies;
    for (const Inspector::Subject& subject : subjects) {
      // Poison in a pointer table would cause a fault, which ends the worker.
      if (arm.may_read_early(i, *subject.buffer) || subject.buffer->is_table()) continue;
      const auto [address, bytes] = subject.data();
      if (subject.spec().role == BufferRole::in) saved[&subject] = subject.start;
      if (!saved.contains(&subject))
        saved[&subject] = memory_.emplace_back(device_, bytes).address();
      steps_[i].buffers.push_back({&subject, saved[&subject]});
      copies.push_back({runtime::as_pointer(address), runtime::as_pointer(saved[&subject]), bytes});
    }
    if (copies.empty()) continue;
    const std::string_view bytes(reinterpret_cast<const char*>(copies.data()),
                                 copies.size() * sizeof copies[0]);
    steps_[i].copies = memory_.emplace_back(device_, bytes.size()).region();
    device_.upload(steps_[i].copies.address, bytes);
  }
}

// Integers get zeros, since they may be indices.
void LateProducer::withhold(const Step& step, std::uint32_t launch) const {
  for (const auto& [subject, saved] : step.buffers) {
    const BufferSpec& spec = subject->spec();
    if (spec.role != BufferRole::in)
      device_.copy(saved, subject->data().address, subject->data().bytes);
    device_.set(subject->data(), is_floating(spec.type) ? poison_byte(spec.type, launch) : 0);
  }
}

void LateProducer::launch_on_host(device::Arm::Packed& packed, std::uint32_t launch,
                                  runtime::Perturbation perturbation) const {
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    withhold(steps_[i], launch);
    std::once_flag once;
    perturbation.on_wait = [&] {
      std::call_once(once, [&] {
        for (const auto& [subject, saved] : steps_[i].buffers)
          device_.copy(subject->data().address, saved, subject->data().bytes);
      });
    };
    device_.driver().perturb(perturbation);
    arm_.launch_step(i, packed);
    perturbation.on_wait();
  }
}

// In a graph, no delay on the CPU can come between the producer and the kernel.
void LateProducer::launch(device::Arm::Packed& packed, std::uint32_t launch,
                          runtime::Perturbation perturbation) const {
  if (device_.info().backend == Backend::host)
    return launch_on_host(packed, launch, std::move(perturbation));
  const device::Work all_steps = [&] {
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      withhold(steps_[i], launch);
      if (!steps_[i].buffers.empty()) context_.builtins().write_late(steps_[i].copies);
      arm_.launch_step(i, packed);
    }
  };
  device_.record([] {}, all_steps)();
}

}  // namespace kjit::measure
