#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "protocol/messages.hpp"

namespace kjit::protocol {

inline constexpr std::size_t max_frame_bytes = std::size_t{256} << 20;

// Returns a whole frame, including its length prefix.
std::string encode(std::uint64_t id, const Message& message);

// Verifies a whole frame before it reads anything in it.
Envelope decode(std::string_view frame);

// Splits a byte stream into messages.
class FrameReader {
 public:
  // Buffer space to read into. Call `commit` afterwards with the number of bytes read.
  struct Space {
    char* data;
    std::size_t size;
  };
  Space prepare();
  void commit(std::size_t count) { end_ += count; }

  bool has_frame() const;
  std::optional<Envelope> next();

 private:
  // The size of the first unread frame. Until its length prefix has arrived, the size of the
  // prefix.
  std::size_t frame_bytes() const;

  std::string buffer_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

}  // namespace kjit::protocol
