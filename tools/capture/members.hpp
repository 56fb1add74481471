#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cxx/signatures.hpp"
#include "tools/capture/recording.hpp"

// Gives names and types to a launch's bytes.
namespace kjit::capture {

// One number, pointer or tensor map among a launch's arguments.
struct Member {
  std::size_t position = 0;  // in its argument's bytes
  std::string name{};        // empty if it is not known
  // Of a number, or of what a pointer points to. A number always has one.
  std::optional<ElementType> type{};
  std::optional<std::size_t> reference{};  // an index into its argument's
  bool is_pointer = false;                 // true without a reference if it is null
};

std::size_t bytes_of(const Member& member);

struct TypedArgument {
  bool is_struct = false;
  std::vector<Member> members{};
};

// The kernel that the symbol names, among those that the source defines.
std::optional<cxx::Signature> find_signature(std::string_view source, const std::string& symbol);

// Types come from the symbol, and names and structs from the source, which may be empty. What
// neither explains becomes 32-bit integers.
std::vector<TypedArgument> type_arguments(const RecordedLaunch& launch, std::string_view source);

}  // namespace kjit::capture
