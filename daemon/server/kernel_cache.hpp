#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cache/binary_store.hpp"
#include "cache/manifest.hpp"
#include "daemon/compile/request.hpp"
#include "protocol/messages.hpp"

namespace kjit::server {

// A client's compile request, checked and tied to a toolchain.
struct Order {
  Order(protocol::Program normalized, std::shared_ptr<const protocol::Toolchain> used)
      : program(std::move(normalized)),
        toolchain(std::move(used)),
        roots(compile::roots_of(program, *toolchain)),
        key(program, *toolchain, roots) {}

  protocol::Program program;
  std::shared_ptr<const protocol::Toolchain> toolchain;
  cache::Roots roots;
  compile::RequestKey key;
};

struct KeyedEntry {
  std::string entry;
  compile::RequestKey key;
};

// The binary cache as the compile service sees it. It belongs to the disk thread. Trouble with the
// database makes a miss or a warning, never a failed compile.
class KernelCache {
 public:
  explicit KernelCache(std::string folder) : folder_(std::move(folder)) {}

  struct Lookup {
    std::optional<protocol::Compiled> hit;
    std::string miss_reason;
  };
  std::vector<Lookup> look_up(const Order& order, std::span<const KeyedEntry> variants,
                              bool with_binary);

  // Gives each kernel its fingerprint, and a warning where it could not be kept. Returns whether
  // they were.
  bool keep(const Order& order, std::span<const KeyedEntry> variants, protocol::Built& built);

  void flush() noexcept;

  protocol::Data handle(const protocol::FetchBinary& request);
  CacheStats handle(const protocol::GetCacheStats& request);
  protocol::CacheListing handle(const protocol::ListCache& request);
  CacheChange handle(const protocol::MaintainCache& request);

 private:
  using Verdicts = std::map<cache::Fingerprint, std::optional<std::string>>;  // by manifest

  cache::BinaryStore& store();
  Lookup look_up(const Order& order, const KeyedEntry& variant, bool with_binary,
                 Verdicts& verdicts);
  std::optional<std::string> first_change(const cache::Fingerprint& manifest,
                                          const cache::Roots& roots);
  std::string explain_unknown(const Order& order, const KeyedEntry& variant);

  std::string folder_;
  std::optional<cache::BinaryStore> store_;
  cache::FileObserver observer_;
  std::map<cache::Fingerprint, cache::Manifest> manifests_;
};

}  // namespace kjit::server
