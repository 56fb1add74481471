#include "daemon/worker/inbox.hpp"

#include <span>
#include <utility>

namespace kjit::worker {
namespace {

constexpr std::size_t max_batch = 512;
// A smaller batch would be finished before the second thread woke up.
constexpr std::size_t min_batch_to_read_ahead = 16;

template <class T>
void prefetch(std::span<const T> items) {
  const std::span<const std::byte> bytes = std::as_bytes(items);
  for (std::size_t i = 0; i < bytes.size(); i += 64) __builtin_prefetch(&bytes[i]);
  if (!bytes.empty()) __builtin_prefetch(&bytes.back());
}

// Prefetches the data `depth` pointers deep in a launch request. The shallower levels should
// already be in the CPU's cache.
void prefetch_level(const protocol::Envelope& request, std::size_t depth) {
  if (depth == 0) return prefetch(std::span(&request, 1));
  const auto* run = request.message ? std::get_if<protocol::Run>(&*request.message) : nullptr;
  if (run == nullptr) return;
  if (depth == 1) return prefetch(std::span(run->arm.steps));
  for (const LaunchPlan::Step& step : run->arm.steps) {
    if (depth == 2) prefetch(std::span(step.arguments));
    for (std::size_t i = 0; depth == 3 && i < step.arguments.size(); ++i)
      prefetch(std::span(step.arguments[i].references));
  }
}

// Another core decoded these requests, so following each pointer is a cache miss. Together the
// misses would make a launch a quarter slower. The sooner a request is due, the deeper it is
// prefetched.
void prefetch_upcoming(std::span<const protocol::Envelope> upcoming) {
  constexpr std::size_t levels = 4;
  for (std::size_t i = 0; i < std::min(levels, upcoming.size()); ++i)
    prefetch_level(upcoming[i], levels - 1 - i);
}

}  // namespace

Inbox::~Inbox() {
  state_.wait(State::reading);
  state_ = State::stopping;
  state_.notify_all();
  reader_.join();
}

protocol::Channel& Inbox::channel() {
  state_.wait(State::reading);
  if (failure_) std::rethrow_exception(failure_);
  return client_;
}

void Inbox::take_what_has_arrived(Batch& batch) {
  while (batch.size() < max_batch && client_.ready()) {
    std::optional<protocol::Envelope> request = client_.receive();
    if (!request) return;
    batch.push_back(std::move(*request));
  }
}

void Inbox::read_ahead() {
  for (state_.wait(State::idle); state_ != State::stopping; state_.wait(State::idle)) {
    try {
      ahead_.clear();
      take_what_has_arrived(ahead_);
    } catch (const std::exception&) {
      failure_ = std::current_exception();
    }
    state_ = State::idle;
    state_.notify_all();
  }
}

bool Inbox::ready(std::chrono::milliseconds timeout) {
  if (served_ < current_.size()) return true;
  protocol::Channel& client = channel();
  if (!ahead_.empty()) return true;
  client.spin();
  return client.ready(timeout);
}

const protocol::Run* Inbox::pipelined_launch() const {
  if (served_ == current_.size()) return nullptr;
  const auto& [id, message] = current_[served_];
  const auto* run = id == 0 && message ? std::get_if<protocol::Run>(&*message) : nullptr;
  return run != nullptr && !run->wait ? run : nullptr;
}

const protocol::Envelope* Inbox::next() {
  if (served_ < current_.size()) {
    prefetch_upcoming(std::span(current_).subspan(served_ + 1));
    return &current_[served_++];
  }
  protocol::Channel& client = channel();
  std::swap(current_, ahead_);
  if (current_.empty()) {
    std::optional<protocol::Envelope> request = client.receive();
    if (!request) return nullptr;
    current_.push_back(std::move(*request));
    // A client that sent an id is waiting for the reply, so nothing more will have arrived.
    if (current_[0].id == 0) take_what_has_arrived(current_);
  }
  if (current_.size() >= min_batch_to_read_ahead) {
    state_ = State::reading;  // the second thread also frees the previous batch
    state_.notify_all();
  } else {
    ahead_.clear();
  }
  served_ = 1;
  return current_.data();
}

}  // namespace kjit::worker
