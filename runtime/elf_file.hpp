#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct Elf;

namespace kjit::runtime {

// Reads a cubin, an AMD code object or a shared object. It throws on damaged input.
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

  explicit ElfFile(std::string bytes);
  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;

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
  struct End {
    void operator()(Elf* elf) const;
  };

  std::string bytes_;
  std::unique_ptr<Elf, End> elf_;
};

}  // namespace kjit::runtime
