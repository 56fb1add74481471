#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kjit::runtime {

// Reads a cubin, an AMD code object or a shared object. It throws on damaged input. This is
// linked into users' programs, so it uses no library.
class ElfFile {
 public:
  struct Symbol {
    enum class Kind : std::uint8_t { function, object, thread_local_object, other };
    std::string name;
    Kind kind;
    std::uint64_t address;
    std::uint64_t size;
    std::size_t section;  // 0 where it is undefined
  };

  struct Section {
    std::string_view name;
    std::uint32_t type;
    std::uint64_t flags;
    std::uint64_t address;
    std::uint64_t size;
    std::uint32_t link;
    std::string_view contents;  // empty if it starts as zeros
  };

  explicit ElfFile(std::string bytes);
  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;

  const std::vector<Section>& sections() const { return sections_; }
  std::optional<std::string_view> section(std::string_view name) const;
  std::optional<std::string_view> note(std::string_view owner, std::uint32_t type) const;

  // Whether the binary has writable variables, not counting shared memory.
  bool has_mutable_data() const;

  std::vector<Symbol> symbols() const;
  std::optional<Symbol> symbol(std::string_view name) const;
  std::string_view contents(const Symbol& symbol) const;

  // The name of the function that a pointer variable is initialised with; empty if there is none.
  std::string function_pointed_to(const Symbol& pointer) const;

 private:
  std::string bytes_;
  std::vector<Section> sections_;
};

}  // namespace kjit::runtime
