#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kjit/error.hpp"

struct redisContext;  // NOLINT(readability-identifier-naming): hiredis's name

namespace kjit::cache {

struct RedisAddress {
  // redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE][?readonly]. An error never quotes the URL.
  static RedisAddress parse(std::string_view url);

  std::string user{};
  std::string password{};
  std::string host{};
  int port = 6379;
  int database = 0;
  bool read_only = false;

  std::string describe() const;  // without the password
};

// The server answered with an error, and the connection is still usable.
class RedisRefusal : public Error {
 public:
  explicit RedisRefusal(const std::string& message) : Error(ErrorCode::storage, message) {}
};

// A connection, which blocks for at most half a second at a time.
class Redis {
 public:
  using Command = std::vector<std::string>;
  using Reply = std::vector<std::string>;  // the reply's strings; nil is an empty string

  explicit Redis(const RedisAddress& address);

  // Sends all the commands in one round trip.
  std::vector<Reply> run(const std::vector<Command>& commands);

  // False once the server has disconnected, as it does from idle clients.
  bool is_connected() const;

 private:
  struct Free {
    void operator()(redisContext* context) const;
  };
  std::unique_ptr<redisContext, Free> context_;
};

}  // namespace kjit::cache
