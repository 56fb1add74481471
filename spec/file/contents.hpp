#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

namespace kjit::spec {

// A tensor's bytes. Unless it is small, it stays where it is, in the program that runs the sweep or
// in a worker, and is copied between those two on the device.
class Contents {
 public:
  static constexpr std::uint64_t min_bytes_in_place = 256 << 10;
  static constexpr std::uint64_t large_bytes = 16 << 20;  // too many to read without need

  explicit Contents(std::string bytes) : size_(bytes.size()), bytes_(std::move(bytes)) {}
  virtual ~Contents() = default;

  std::uint64_t size() const { return size_; }
  bool is_in_place() const { return is_in_place_; }

  // One that stays in place is fetched at the first call.
  const std::string& bytes() const;
  // At most `count` bytes.
  std::string head(std::uint64_t count) const;
  // All the bytes, or runs of whole elements from all over them if they are many.
  std::string sample() const;

  // These two deal in the handles of AnyBuffer::share. They give false or nothing unless the device
  // can do the copy.
  virtual bool copy_to_shared(const std::string& /*handle*/) const { return false; }
  virtual std::string share() const { return ""; }

 protected:
  explicit Contents(std::uint64_t size) : size_(size), is_in_place_(true) {}

  virtual std::string read(std::uint64_t first, std::uint64_t count) const;

 private:
  std::uint64_t size_;
  bool is_in_place_ = false;
  mutable std::optional<std::string> bytes_;
};

using Data = std::shared_ptr<const Contents>;

inline Data as_data(std::string bytes) { return std::make_shared<Contents>(std::move(bytes)); }

}  // namespace kjit::spec
