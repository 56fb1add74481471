#include "daemon/measure/timer.hpp"

#include <algorithm>
#include <cmath>
#include <deque>

#include "daemon/measure/rotation.hpp"
#include "daemon/measure/rounds.hpp"

namespace kjit::measure {
namespace {

using namespace std::chrono_literals;
using device::Arm;
using device::Buffer;
using device::Microseconds;

constexpr std::uint32_t max_rounds = 100'000;
constexpr std::uint32_t max_launches = 1024;  // per sample, unless one pass needs more

// An arm whose pass over its copies would take longer gets one launch per sample, after a flush.
constexpr Microseconds longest_pass = 20ms;

// The pilot is a first launch, timed on the CPU. Launching and waiting normally add at most this
// much to its time.
constexpr Microseconds pilot_overhead = 15us;

std::vector<Rotation> plan(device::Device& device, std::span<const Arm> arms, CacheMode mode) {
  if (mode != CacheMode::rotate) return std::vector<Rotation>(arms.size());
  std::vector<const Buffer*> rotated;
  std::vector<std::uint64_t> sizes;
  std::vector<std::vector<std::size_t>> uses;
  std::uint64_t reserved = 0;
  for (const Arm& arm : arms) {
    std::vector<std::size_t>& used = uses.emplace_back();
    for (const Buffer* buffer : arm.buffers()) {
      if (!buffer->spec().rotate) continue;
      used.push_back(std::find(rotated.begin(), rotated.end(), buffer) - rotated.begin());
      if (used.back() < rotated.size()) continue;
      rotated.push_back(buffer);
      sizes.push_back(buffer->size_bytes());
      reserved += buffer->reserved_bytes();
    }
  }
  return plan_rotation(uses, sizes, eviction_factor * device.info().cache_bytes,
                       (device.free_bytes() + reserved) / 4 * 3);
}

void make_copies(std::span<const Arm> arms, const std::vector<Rotation>& rotations) {
  std::vector<Buffer*> done;
  for (std::size_t i = 0; i < arms.size(); ++i) {
    for (Buffer* buffer : arms[i].buffers()) {
      if (std::find(done.begin(), done.end(), buffer) != done.end()) continue;
      done.emplace_back(buffer)->refresh_copies(buffer->spec().rotate ? rotations[i].copies : 1);
    }
  }
}

// One arm, recorded so that a sample is one replay.
class Sampler {
 public:
  Sampler(Context& context, const Arm& arm, Rotation rotation, const TimeOptions& options)
      : device_(context.device()), arm_(arm), rotation_(std::move(rotation)) {
    for (std::uint32_t copy = 0; copy < rotation_.copies; ++copy) {
      arm.pack(
          [&](const Buffer& buffer) {
            return buffer.copy(buffer.spec().rotate ? copy : 0).address;
          },
          packed_.emplace_back());
    }
    const Microseconds pilot = time_one_launch();
    pilot_ = pilot - pilot_overhead;
    const bool is_slow = pilot * rotation_.copies > longest_pass;
    if (options.cache == CacheMode::flush || (is_slow && rotation_.copies > 1)) {
      record_flushed(context.flusher());
      if (is_slow && options.cache == CacheMode::rotate) {
        rotation_ = {
            1, "too slow to pass over its copies, so the cache was flushed before each launch"};
      }
      return;
    }
    record_passes(1, !is_slow);
    const bool long_enough = pilot_ * rotation_.copies > options.sample_time;
    if (is_slow || (long_enough && options.sample_time < 100us))
      return;   // short samples are rough anyway
    replay_();  // the first replay also uploads the graph
    const double wanted =
        std::ceil(Microseconds(options.sample_time) / std::max(replay_(), Microseconds(0.1)));
    const double most = std::max(1U, max_launches / rotation_.copies);
    if (wanted > 1 && most > 1)
      record_passes(static_cast<std::uint32_t>(std::min(wanted, most)), true);
  }

  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;

  double pilot_us() const { return pilot_.count(); }

  double sample() const {
    reset();
    return replay_().count() / launches_;
  }

  void describe(Timing& timing) const {
    timing.gb_per_s = arm_.request().bytes / timing.median_us / 1e3;
    timing.tflop_per_s = arm_.request().flops / timing.median_us / 1e6;
    timing.launches_per_sample = launches_;
    timing.copies = rotation_.copies;
    timing.cache_note = rotation_.shortfall;
    const runtime::Launch::Size size = arm_.size();
    timing.blocks = size.blocks;
    timing.occupancy = size.occupancy;
    timing.cpu_time = device_.info().backend == Backend::host;
  }

 private:
  // Arms share their scratch buffers and may share a module, so none may see what another left
  // there.
  void reset() const {
    for (Buffer* buffer : arm_.buffers()) {
      if (buffer->spec().role == BufferRole::scratch)
        buffer->refresh_copies(buffer->spec().rotate ? rotation_.copies : 1);
    }
    arm_.set_symbols();
  }

  Microseconds time_one_launch() {
    const auto once = [&] {
      reset();
      device_.synchronize();
      const auto start = std::chrono::steady_clock::now();
      arm_.launch(packed_.back());
      device_.synchronize();
      return Microseconds(std::chrono::steady_clock::now() - start);
    };
    // A first launch may load code, or the process may have been descheduled. Try again before
    // treating the arm as slow.
    Microseconds best = once();
    for (int i = 0; i < 2 && best * rotation_.copies > longest_pass && best < 5 * longest_pass;
         ++i) {
      best = std::min(best, once());
    }
    return best;
  }

  // Uses the last copy, because the next arm's pass reaches that one last.
  void record_flushed(const device::Work& flush) {
    launches_ = 1;
    replay_ = device_.record(flush, [this] { arm_.launch(packed_.back()); });
  }

  // The lead-in is an untimed launch that brings the arm's code back into the cache after another
  // arm has run.
  void record_passes(std::uint32_t passes, bool lead_in) {
    launches_ = passes * rotation_.copies;
    replay_ = device_.record(
        [this, lead_in] {
          if (lead_in) arm_.launch(packed_.back());
        },
        [this] {
          for (std::uint32_t i = 0; i < launches_; ++i) arm_.launch(packed_[i % packed_.size()]);
        });
  }

  device::Device& device_;
  const Arm& arm_;
  Rotation rotation_;
  std::vector<Arm::Packed> packed_;  // for each copy
  Microseconds pilot_{};             // minus `pilot_overhead`
  std::uint32_t launches_ = 1;
  device::Replay replay_;
};

}  // namespace

std::vector<Timing> time(Context& context, std::span<const Arm> arms, const TimeOptions& options) {
  if (options.rounds == 0 || options.rounds > max_rounds) {
    throw Error(ErrorCode::invalid_argument, "timing takes from 1 to 100000 rounds");
  }
  if (arms.empty()) return {};
  const std::vector<Rotation> rotations = plan(context.device(), arms, options.cache);
  make_copies(arms, rotations);

  device::Watchdog& watchdog = context.watchdog();
  std::deque<Sampler> samplers;
  std::vector<double> pilots_us;
  for (std::size_t i = 0; i < arms.size(); ++i) {
    watchdog.watch_arm(i, [&] { samplers.emplace_back(context, arms[i], rotations[i], options); });
    pilots_us.push_back(samplers[i].pilot_us());
  }
  const auto take_sample = [&](std::size_t i) {
    return watchdog.watch_arm(i, [&] { return samplers[i].sample(); });
  };

  const auto warm = std::chrono::steady_clock::now() + options.warm_up;
  for (std::size_t i = 0; std::chrono::steady_clock::now() < warm; ++i)
    take_sample(i % arms.size());

  std::vector<Timing> timings = sample_in_rounds(
      arms.size(), options, take_sample, [&] { return context.device().clocks(); }, pilots_us);
  for (std::size_t i = 0; i < arms.size(); ++i) samplers[i].describe(timings[i]);
  return timings;
}

}  // namespace kjit::measure
