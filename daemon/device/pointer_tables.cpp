#include "daemon/device/pointer_tables.hpp"

#include <cstring>

namespace kjit::device {
namespace {

constexpr std::uint64_t max_table_bytes = 1 << 20;

// Other types are left out, because two neighbouring 32-bit indices can spell an address by chance.
bool may_be_table(const BufferSpec& spec) {
  return !is_output(spec.role) && spec.size_bytes() <= max_table_bytes &&
         (spec.type == ElementType::u64 || spec.type == ElementType::i64 ||
          spec.type == ElementType::u8);
}

}  // namespace

void PointerFinder::search(Buffer& buffer) {
  if (!may_be_table(buffer.spec()) || !searched_.insert(&buffer).second) return;
  std::map<Address, Buffer*, std::greater<>> by_start;
  for (auto& [handle, other] : buffers_) by_start[other.original().address] = &other;

  std::string contents(buffer.size_bytes(), '\0');
  device_.download(buffer.original().address, contents);
  std::vector<Buffer::Pointer> pointers;
  for (std::size_t at = 0; at + sizeof(Address) <= contents.size(); at += sizeof(Address)) {
    Address word = 0;
    std::memcpy(&word, &contents[at], sizeof word);
    const auto below = by_start.lower_bound(word);
    if (below != by_start.end() && word - below->first <= below->second->size_bytes())
      pointers.push_back({at, below->second, word - below->first});
  }
  buffer.set_pointers(std::move(pointers), std::move(contents));
}

}  // namespace kjit::device
