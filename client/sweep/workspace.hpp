#pragma once

#include <map>
#include <optional>
#include <string>

#include "client/sweep/catalog.hpp"
#include "client/sweep/recipe.hpp"
#include "kjit/client.hpp"

namespace kjit::sweep {

// Turns recipes into buffers, launches and references on a device. Configurations share whatever
// they describe alike, and after a fault it is all made again.
class Workspace {
 public:
  Workspace(Client& client, Device& device, Catalog& catalog, std::chrono::milliseconds timeout);

  Launch launch(const Configuration& configuration);

  // Empty where it has none. Throws `bad_reference` where the reference fails.
  Reference reference(const Configuration& configuration);

  // How long its reference takes on the CPU; 0 unless it is a CPU oracle.
  double oracle_us(const Configuration& configuration);

  // Frees what has not been used since the last call.
  void trim();
  void clear();

 private:
  using Buffers = std::map<std::string, AnyBuffer>;  // by name

  // Kept while it is in use.
  struct Held {
    Buffers buffers;
    bool used = true;
  };

  template <class Make>
  const Buffers& hold(const std::string& key, Make make);
  template <class Work>
  auto patiently(Device& device, Work work);

  AnyBuffer make_buffer(const BufferRecipe& recipe);
  Buffers prepare(const Configuration& configuration);
  Buffers compute_expected(const Configuration& configuration);
  Device& oracle();
  Launch mirror_on_host(const Configuration& configuration, const Buffers& inputs);
  Buffers compute_on_host(const Configuration& configuration, const Buffers& inputs);
  Buffers buffers_for(const Configuration& configuration, const Steps& steps);
  Launch bind(const Steps& steps, const Buffers& buffers);

  Client& client_;
  Device& device_;
  Catalog& catalog_;
  std::chrono::milliseconds timeout_;
  std::optional<Device> oracle_;
  std::uint64_t restarts_ = 0;
  std::map<std::string, Held> held_;
  std::map<std::string, Error> failed_;  // set-ups and references, which are not tried twice
};

}  // namespace kjit::sweep
