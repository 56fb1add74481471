#include "daemon/device/inbox.hpp"

#include <span>
#include <utility>

namespace kjit::device {
namespace {

constexpr std::size_t max_lot = 512;
constexpr std::size_t min_lot_to_read_ahead = 16;  // fewer are served before the thread would wake

template <class T>
void prefetch(const T* data, std::size_t count) {
  const auto* bytes = reinterpret_cast<const char*>(data);
  for (std::size_t at = 0; at < count * sizeof(T); at += 64) __builtin_prefetch(bytes + at);
}

// A lot lies in the other thread's cache, and fetching a launch from there costs a fifth of making
// it. Each call goes one pointer deeper into each of the next few, so none has to wait.
void prefetch_launches(std::span<const protocol::Envelope> coming) {
  if (coming.size() < 4) return;
  const auto steps = [&](std::size_t i) {
    const auto* run = coming[i].message ? std::get_if<protocol::Run>(&*coming[i].message) : nullptr;
    return run != nullptr ? std::span(run->arm.steps) : std::span<const protocol::Step>();
  };
  prefetch(&coming[3], 1);
  prefetch(steps(2).data(), steps(2).size());
  for (const protocol::Step& step : steps(1))
    prefetch(step.arguments.data(), step.arguments.size());
  for (const protocol::Step& step : steps(0)) {
    for (const protocol::Argument& argument : step.arguments)
      prefetch(argument.references.data(), argument.references.size());
  }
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

void Inbox::take_what_has_arrived(Lot& lot) {
  while (lot.size() < max_lot && client_.ready()) {
    std::optional<protocol::Envelope> request = client_.receive();
    if (!request) return;
    lot.push_back(std::move(*request));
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

const protocol::Envelope* Inbox::next() {
  if (served_ < current_.size()) {
    prefetch_launches(std::span(current_).subspan(served_ + 1));
    return &current_[served_++];
  }
  protocol::Channel& client = channel();
  std::swap(current_, ahead_);
  if (current_.empty()) {
    std::optional<protocol::Envelope> request = client.receive();
    if (!request) return nullptr;
    current_.push_back(std::move(*request));
    if (current_[0].id == 0)
      take_what_has_arrived(current_);  // or the client is waiting, and sends no more
  }
  if (current_.size() >= min_lot_to_read_ahead) {
    state_ = State::reading;  // it also frees the lot that was just served
    state_.notify_all();
  } else {
    ahead_.clear();
  }
  served_ = 1;
  return current_.data();
}

}  // namespace kjit::device
