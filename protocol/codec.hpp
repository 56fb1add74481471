#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "protocol/messages.hpp"

namespace kjit::protocol {

inline constexpr std::size_t max_frame_bytes = std::size_t{256} << 20;

// A whole frame, length included.
std::string encode(std::uint64_t id, const Message& message);

// Verifies a whole frame before it reads anything in it.
Envelope decode(std::string_view frame);

// Cuts a byte stream into messages.
class FrameReader {
 public:
  // Room to read into, after which `commit` says how much of it was filled.
  struct Space {
    char* data;
    std::size_t size;
  };
  Space prepare();
  void commit(std::size_t count) { end_ += count; }

  bool has_frame() const;
  std::optional<Envelope> next();

 private:
  std::size_t frame_bytes()
      const;  // of the first unread frame; its length's alone until that is in

  std::string buffer_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

}  // namespace kjit::protocol
