#include "daemon/measure/sampler.hpp"

#include <algorithm>
#include <cmath>

#include "daemon/measure/copies.hpp"

namespace kjit::measure {
namespace {

using namespace std::chrono_literals;
using device::Buffer;
using device::Microseconds;

constexpr std::uint32_t max_launches = 1024;  // per sample, unless one pass needs more

// An arm whose pass over its copies would take longer gets one launch per sample, after a flush.
constexpr Microseconds longest_pass = 20ms;
// A flush also evicts code, of which a callable may run a lot. Beside rotated arms it would seem
// slow.
constexpr Microseconds longest_pass_of_callable = 500ms;

// The pilot is a first launch, timed on the CPU. Launching and waiting normally add at most this
// much to its time.
constexpr Microseconds pilot_overhead = 15us;

}  // namespace

Sampler::Sampler(Context& context, const device::Arm& arm, Rotation rotation,
                 const TimeOptions& options)
    : context_(context),
      device_(context.device()),
      arm_(arm),
      buffers_(arm.buffers()),
      rotation_(std::move(rotation)),
      mode_(options.cache) {
  pack(1);
  std::ranges::copy_if(buffers_, std::back_inserter(restored_), is_restored, &Buffer::spec);
  if (only_overwrites_a_little()) restored_.clear();
  const Microseconds pilot = time_one_launch();
  pilot_ = pilot - pilot_overhead;
  const bool is_slow =
      pilot * rotation_.copies > (arm.is_callable() ? longest_pass_of_callable : longest_pass);
  if (mode_ == CacheMode::flush) {
    record_flushed();
  } else if (mode_ == CacheMode::rotate && arm.has_table_in_symbol()) {
    record_flushed();
    rotation_ = {1,
                 "a symbol holds pointers, which cannot rotate, so the cache was flushed before "
                 "each launch"};
  } else if (!restored_.empty()) {
    record_in_place(options);
  } else if (is_slow && rotation_.copies > 1) {
    record_flushed();
    rotation_ = {1,
                 "too slow to pass over its copies, so the cache was flushed before each launch"};
  } else if (rotation_.spare_copies > 0 && !is_slow) {
    record_without_reuse(options);
  } else {
    record_long_enough(options, is_slow);
  }
}

double Sampler::sample() const {
  reset();
  return replay_().count() / launches_;
}

void Sampler::describe(Timing& timing) const {
  timing.gb_per_s = arm_.request().bytes / timing.median_us / 1e3;
  timing.tflop_per_s = arm_.request().flops / timing.median_us / 1e6;
  timing.launches_per_sample = launches_;
  timing.copies = rotation_.copies;
  timing.cache_note = rotation_.shortfall;
  const runtime::Launch::Size size = arm_.size();
  timing.blocks = size.blocks;
  timing.occupancy = size.occupancy;
  timing.chained = arm_.uses_pdl() && device_.driver().has_pdl() && launches_ > 1;
  timing.cpu_time = device_.info().runs_on_cpu();
}

// Uses the last copies, because the next arm's pass reaches those last.
void Sampler::pack(std::uint32_t launches) {
  first_copy_ = rotation_.copies - std::min(launches, rotation_.copies);
  packed_.resize(launches);
  for (std::uint32_t i = 0; i < launches; ++i)
    arm_.pack([&](const Buffer& buffer) { return buffer.copy(first_copy_ + i).address; },
              packed_[i]);
}

// Arms share their scratch buffers and may share a module, so none may see what another left there.
void Sampler::reset() const {
  restore(true);
  if (flush_after_restoring_) flush_after_restoring_();
  restore(false);
  for (Buffer* buffer : buffers_) {
    if (buffer->spec().role == BufferRole::scratch) buffer->refresh_copies();
  }
  arm_.set_symbols();
}

// Restores either the buffers that should be out of the cache, or those that should be in it.
void Sampler::restore(bool rotated) const {
  for (Buffer* buffer : restored_) {
    if (rotated == rotates(*buffer, mode_)) buffer->refresh_copies(rotated ? first_copy_ : 0);
  }
}

// A large buffer has too few copies to give each launch of a sample its own. A launch that stores a
// few rows in a cache needs none, if it stores the same whatever those rows hold. Integers are left
// alone, since other values may send a kernel out of bounds.
bool Sampler::only_overwrites_a_little() {
  constexpr std::uint64_t large_bytes = 16 << 20;
  constexpr std::uint64_t most_changed_share = 64;  // one byte in so many
  const auto size = [](const Buffer* buffer) { return buffer->size_bytes(); };
  const auto has_integers = [](const BufferSpec& spec) {
    return !is_floating(spec.type) && size_of(spec.type) > 1;
  };
  if (restored_.empty() || size(std::ranges::max(restored_, {}, size)) < large_bytes ||
      std::ranges::any_of(restored_, has_integers, &Buffer::spec))
    return false;
  const auto launch_and_compare = [&](bool flip) {
    arm_.launch(packed_.back());
    device_.synchronize_all_streams();
    std::vector<device::Changes> found;
    found.reserve(restored_.size());
    for (const Buffer* buffer : restored_)
      found.push_back(context_.builtins().find_changes(buffer->copy(first_copy_),
                                                       buffer->original().address, flip));
    return found;
  };
  reset();
  const std::vector<device::Changes> first = launch_and_compare(true);
  for (std::size_t i = 0; i < first.size(); ++i) {
    if (first[i].count * most_changed_share > size(restored_[i])) return false;
  }
  return launch_and_compare(false) == first;
}

Microseconds Sampler::time_one_launch() {
  // Python may take far longer to queue its work than the device takes to do it.
  if (arm_.is_callable()) record_launches(1, false);
  const auto once = [&] {
    reset();
    if (arm_.is_callable()) return replay_() + pilot_overhead;
    device_.synchronize();
    const auto start = std::chrono::steady_clock::now();
    arm_.launch_timed_part(packed_.back());
    device_.synchronize();
    return Microseconds(std::chrono::steady_clock::now() - start);
  };
  // A first launch may load code, or the process may have been descheduled. Try again before
  // treating the arm as slow.
  Microseconds best = once();
  for (int i = 0; i < 2 && best * rotation_.copies > longest_pass && best < 5 * longest_pass; ++i) {
    best = std::min(best, once());
  }
  return best;
}

void Sampler::record_flushed() {
  replay_ = device_.record(context_.flusher(), [this] { arm_.launch_timed_part(packed_.back()); });
}

// Each launch gets copies of its own, which are restored before the sample and outside its time.
void Sampler::record_in_place(const TimeOptions& options) {
  auto launches = static_cast<std::uint32_t>(std::min<double>(
      Microseconds(options.sample_time) / std::max(pilot_, Microseconds(1)) + 2, max_launches));
  if (pilot_ > longest_pass) launches = 1;
  if (mode_ == CacheMode::rotate) launches = std::min(launches, rotation_.copies);
  for (const Buffer* buffer : restored_) launches = std::min(launches, buffer->copy_count());
  pack(launches);
  if (mode_ == CacheMode::rotate) flush_after_restoring_ = context_.flusher();
  const bool lead_in = launches > 1;  // it takes the last copy
  record_launches(lead_in ? launches - 1 : 1, lead_in);
}

// Records as many whole passes over the copies as it takes to fill the time of a sample.
void Sampler::record_long_enough(const TimeOptions& options, bool is_slow) {
  const std::uint32_t copies = rotation_.copies;
  pack(copies);
  record_launches(copies, !is_slow);
  if (is_slow) return;
  const double wanted = std::ceil(shortness(options));
  const double most = std::max(1U, max_launches / copies);
  if (wanted > 1 && most > 1)
    record_launches(copies * static_cast<std::uint32_t>(std::min(wanted, most)), true);
}

// After the flush nothing is cached, and a launch cannot cache the copy of a later one. So no cache
// hint can help. Only an arm that leaves most of its buffers untouched runs out of copies.
void Sampler::record_without_reuse(const TimeOptions& options) {
  const std::uint32_t lead_in = lead_in_launches(rotation_);
  const std::uint32_t timed_copies = rotation_.copies + rotation_.spare_copies - lead_in;
  const auto record = [&, flush = context_.flusher()](std::uint32_t launches) {
    launches_ = launches;
    const std::uint32_t used = std::min(launches, timed_copies);
    pack(used + lead_in);
    replay_ = device_.record(
        [this, flush, used] {
          flush();
          for (std::size_t i = used; i < packed_.size(); ++i) arm_.launch_timed_part(packed_[i]);
        },
        [this, used] {
          for (std::uint32_t i = 0; i < launches_; ++i) arm_.launch_timed_part(packed_[i % used]);
        });
  };
  record(rotation_.copies);
  const double wanted = std::min<double>(std::ceil(launches_ * shortness(options)), max_launches);
  if (wanted > launches_) record(static_cast<std::uint32_t>(wanted));
  rotation_ = {static_cast<std::uint32_t>(packed_.size())};
}

// How many times longer the recorded sample should be.
double Sampler::shortness(const TimeOptions& options) const {
  const bool long_enough = pilot_ * launches_ > options.sample_time;
  if (long_enough && options.sample_time < 100us) return 1;  // short samples are rough anyway
  replay_();  // the first replay also uploads the graph
  return Microseconds(options.sample_time) / std::max(replay_(), Microseconds(0.1));
}

// The lead-in is an untimed launch that brings the arm's code back into the cache after another arm
// has run.
void Sampler::record_launches(std::uint32_t launches, bool lead_in) {
  launches_ = launches;
  replay_ = device_.record(
      [this, lead_in] {
        if (lead_in) arm_.launch_timed_part(packed_.back());
      },
      [this] {
        for (std::uint32_t i = 0; i < launches_; ++i)
          arm_.launch_timed_part(packed_[i % packed_.size()]);
      });
}

}  // namespace kjit::measure
