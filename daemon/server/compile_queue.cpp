#include "daemon/server/compile_queue.hpp"

#include <algorithm>
#include <tuple>

namespace kjit::server {
namespace {

// How far down a line to look for items of the same program.
constexpr std::size_t search_depth = 512;

}  // namespace

void CompileQueue::push_back(ClientId client, std::shared_ptr<Item> item) {
  lines_[client].waiting.push_back(std::move(item));
}

void CompileQueue::push_front(ClientId client, std::shared_ptr<Item> item) {
  lines_[client].waiting.push_front(std::move(item));
}

void CompileQueue::drop(ClientId client) {
  if (const auto line = lines_.find(client); line != lines_.end()) line->second.waiting.clear();
}

std::optional<CompileQueue::Batch> CompileQueue::take() {
  auto chosen = lines_.end();
  const auto priority = [](const Line& line) {
    return std::tie(line.running_batches, line.last_served);
  };
  for (auto entry = lines_.begin(); entry != lines_.end();) {
    Line& line = entry->second;
    while (!line.waiting.empty() && line.waiting.front()->taken) line.waiting.pop_front();
    if (line.waiting.empty()) {
      entry = line.running_batches == 0 ? lines_.erase(entry) : std::next(entry);
      continue;
    }
    if (chosen == lines_.end() || priority(line) < priority(chosen->second)) chosen = entry;
    ++entry;
  }
  if (chosen == lines_.end()) return std::nullopt;
  Line& line = chosen->second;
  if (running_ >= slots_ + (line.running_batches == 0 ? extra_slots : 0)) return std::nullopt;

  // An even share of the client's work, so that the slots finish together.
  const std::size_t share = (line.waiting.size() + line.running_items + slots_ - 1) / slots_;
  const Item first = *line.waiting.front();
  Batch batch{chosen->first, {}};
  for (std::size_t i = 0; i < std::min(line.waiting.size(), search_depth); ++i) {
    if (batch.items.size() == std::min(share, first.max_batch)) break;
    Item& item = *line.waiting[i];
    if (item.taken || item.program != first.program || item.max_batch != first.max_batch) continue;
    item.taken = true;
    batch.items.push_back(line.waiting[i]);
  }
  const auto searched = line.waiting.begin() +
                        static_cast<std::ptrdiff_t>(std::min(line.waiting.size(), search_depth));
  line.waiting.erase(
      std::remove_if(line.waiting.begin(), searched, [](const auto& item) { return item->taken; }),
      searched);
  ++running_;
  ++line.running_batches;
  line.running_items += batch.items.size();
  line.last_served = ++turns_;
  return batch;
}

void CompileQueue::finish(const Batch& batch) {
  Line& line = lines_.at(batch.client);
  --running_;
  --line.running_batches;
  line.running_items -= batch.items.size();
}

std::size_t CompileQueue::waiting() const {
  std::size_t count = 0;
  for (const auto& [client, line] : lines_) count += line.waiting.size();
  return count;
}

}  // namespace kjit::server
