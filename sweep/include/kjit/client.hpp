#pragma once

#include <optional>
#include <string>
#include <utility>

#include "kjit/loaded_kernel.hpp"
#include "kjit/op.hpp"
#include "kjit/thin_client.hpp"
#include "kjit/tuned.hpp"

namespace kjit {

// The thin client, and the winners that sweeps have stored. A program that calls neither `best` nor
// `op` links only the thin client's code.
class Client : public ThinClient {
 public:
  Client() = default;

  // Returns nullopt if no daemon is running.
  static std::optional<Client> connect_if_running() {
    std::optional<ThinClient> running = ThinClient::connect_if_running();
    return running ? std::optional(Client(std::move(*running))) : std::nullopt;
  }

  // The fastest winner that sweeps have stored for this model of device, or nullopt if there is
  // none. Throws if the code has changed since, so the binary is always the one that was checked.
  // It also throws if several projects have such a sweep, and the query names none of them.
  std::optional<Tuned> best(const DeviceInfo& device, const TunedQuery& query);

  // The stored winners of a sweep file, to launch in this process. The Op has its own connection.
  static Op op(const std::string& sweep_file, const OpOptions& options = {});

 private:
  explicit Client(ThinClient running) : ThinClient(std::move(running)) {}
};

}  // namespace kjit
