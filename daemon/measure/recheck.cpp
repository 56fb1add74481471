#include "daemon/measure/recheck.hpp"

#include <algorithm>

#include "daemon/measure/inspector.hpp"

namespace kjit::measure {
namespace {

using device::Buffer;

class Rechecker {
 public:
  Rechecker(Context& context, const Sampler& sampler, std::size_t arm)
      : context_(context),
        device_(context.device()),
        sampler_(sampler),
        arm_(arm),
        timed_(sampler.arm().buffers()) {
    sampler.arm().pack([](const Buffer& buffer) { return buffer.copy(0).address; }, packed_);
  }

  // No reference exists for the state that advancing buffers have reached, but from that state the
  // kernel must still write its outputs.
  CheckReport with_advanced_state() {
    if (std::ranges::none_of(timed_, [](const Buffer* buffer) { return buffer->spec().advance; }))
      return {};
    sample();
    Inspector inspector(context_, timed_);
    const auto poison_and_launch = [&](std::uint32_t launch) {
      inspector.poison_outputs(launch);
      launch_and_wait();
    };
    poison_and_launch(0);
    inspector.inspect(0, poison_and_launch);
    return inspector.report();
  }

  CheckReport with_fresh_inputs(device::Resources& resources, const protocol::Recheck& request) {
    const device::Arm fresh_arm(device_, resources, request.arm);
    fresh_ = fresh_arm.buffers();
    require_same_shapes();
    Inspector inspector(context_, timed_);
    inspector.expect(resources, request.expectations, fresh_);

    sample();
    // The previous arm's recheck may have left the right answers in the outputs.
    inspector.poison_outputs(0);
    set_inputs(timed_);
    launch_and_wait();
    const device::Replay replay = record();

    replace_set_up_scratch();
    const auto launch_once = [&] {
      set_inputs(fresh_);
      fresh_arm.set_symbols();
      context_.watchdog().watch_arm(arm_, [&] {
        replay();
        sampler_.arm().deliver_outputs(packed_);
      });
    };
    const auto poison_and_launch = [&](std::uint32_t launch) {
      inspector.poison_outputs(launch);
      launch_once();
    };
    // The outputs first keep their old values, as in timing, since poison would tell a kernel that
    // it is being checked.
    launch_once();
    inspector.inspect(0, poison_and_launch);
    if (inspector.report().ok()) {
      poison_and_launch(0);
      inspector.inspect(0, poison_and_launch);
    }
    for (Buffer* buffer : timed_) {  // for the next arm
      if (buffer->spec().role != BufferRole::out) copy_in(*buffer, *buffer, timed_);
    }
    return inspector.report();
  }

 private:
  void sample() const {
    context_.watchdog().watch_arm(arm_, [&] { sampler_.sample(); });
  }

  void launch_and_wait() {
    context_.watchdog().watch_arm(arm_, [&] {
      sampler_.arm().launch(packed_);
      device_.synchronize_all_streams();
    });
  }

  // Work that misses kjit's stream runs now, on the old inputs, and is absent from the replay just
  // as it was from the samples.
  device::Replay record() {
    return context_.watchdog().watch_arm(arm_, [&] {
      device::Replay replay =
          device_.record([] {}, [this] { sampler_.arm().launch_timed_part(packed_); });
      device_.synchronize_all_streams();
      return replay;
    });
  }

  void require_same_shapes() const {
    const auto is_alike = [](const Buffer* a, const Buffer* b) {
      return a->size_bytes() == b->size_bytes() && a->spec().type == b->spec().type &&
             a->spec().role == b->spec().role;
    };
    if (std::ranges::equal(timed_, fresh_, is_alike)) return;
    throw Error(ErrorCode::invalid_argument,
                "a recheck needs buffers of the same types, sizes and roles as its arm's", arm_);
  }

  // Sets the first copy of `to` from the original of `from`, which is one of `peers`.
  void copy_in(const Buffer& to, const Buffer& from, const std::vector<Buffer*>& peers) {
    if (!from.is_table())
      return device_.copy(to.copy(0).address, from.original().address, to.size_bytes());
    device_.upload(to.copy(0).address, from.relocated([&](const Buffer& target) {
      return timed_.at(std::ranges::find(peers, &target) - peers.begin())->copy(0).address;
    }));
  }

  void set_inputs(const std::vector<Buffer*>& from) {
    for (std::size_t i = 0; i < timed_.size(); ++i) {
      const BufferRole role = timed_[i]->spec().role;
      if (role == BufferRole::in || role == BufferRole::inout) copy_in(*timed_[i], *from[i], from);
    }
  }

  // Scratch that a set-up computed from the inputs must change along with them.
  void replace_set_up_scratch() {
    for (std::size_t i = 0; i < timed_.size(); ++i) {
      if (timed_[i]->spec().role != BufferRole::scratch || timed_[i] == fresh_[i]) continue;
      context_.builtins().compare(timed_[i]->original(), timed_[i]->spec().type,
                                  {fresh_[i]->original().address, exact()});
      if (context_.builtins().collect().at(0).count > 0) copy_in(*timed_[i], *fresh_[i], fresh_);
    }
  }

  Context& context_;
  device::Device& device_;
  const Sampler& sampler_;
  std::size_t arm_;  // its index in the timing request
  std::vector<Buffer*> timed_;
  std::vector<Buffer*> fresh_;  // in the same order
  device::Arm::Packed packed_;
};

}  // namespace

std::vector<CheckReport> recheck(Context& context, device::Resources& resources,
                                 const std::deque<Sampler>& samplers,
                                 std::span<const protocol::Recheck> requests) {
  // Arms share their advanced state, so it is used for all of them before any replaces it.
  std::vector<CheckReport> reports(requests.size());
  for (std::size_t i = 0; i < requests.size(); ++i)
    reports[i] = Rechecker(context, samplers[i], i).with_advanced_state();
  for (std::size_t i = 0; i < requests.size(); ++i) {
    if (reports[i].ok())
      reports[i] = Rechecker(context, samplers[i], i).with_fresh_inputs(resources, requests[i]);
    if (reports[i].ok()) continue;
    reports[i].findings.back().message +=
        ", on a launch with new inputs after timing: it skips work, keeps results from earlier "
        "launches, or is right only for some inputs";
    if (samplers[i].arm().has_host_code())
      reports[i].findings.back().message += "; or some of its work is not on kjit's stream";
  }
  return reports;
}

}  // namespace kjit::measure
