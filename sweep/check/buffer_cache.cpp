#include "sweep/check/buffer_cache.hpp"

#include <fmt/core.h>

#include <utility>

#include "sweep/compile/progress.hpp"

namespace kjit::sweep {

bool is_kernels_fault(const Error& error) {
  return !ends_sweep(error) && error.code() != ErrorCode::connection_lost &&
         error.code() != ErrorCode::out_of_memory && error.code() != ErrorCode::invalid_argument;
}

Buffers BufferCache::get(const std::string& key, const std::function<Buffers()>& make) {
  if (std::exchange(restarts_, device_.restarts()) != device_.restarts()) clear();
  if (const auto failure = failures_.find(key); failure != failures_.end())
    throw Error(failure->second);
  try {
    if (!entries_.contains(key)) entries_.emplace(key, Entry{make()});
  } catch (const Error& error) {
    if (is_kernels_fault(error)) failures_.emplace(key, error);
    throw;
  }
  Entry& entry = entries_.at(key);
  entry.used = true;
  return entry.buffers;
}

std::string BufferCache::key_of(const spec::Data& data) {
  if (!data) return "";
  return fmt::format("data {};",
                     data_numbers_.try_emplace(data, data_numbers_.size()).first->second);
}

void BufferCache::trim() {
  for (auto entry = entries_.begin(); entry != entries_.end();) {
    entry = std::exchange(entry->second.used, false) ? std::next(entry) : entries_.erase(entry);
  }
}

}  // namespace kjit::sweep
