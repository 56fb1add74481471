#include "kjit/kernel.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/files.hpp"
#include "client/daemon_link.hpp"

namespace kjit {

std::string Source::read() const {
  return text_ ? *text_ : read_file(path_, protocol::max_source_bytes);
}

Kernel Kernel::library(const std::string& library, const std::string& entry) {
  const bool is_built_in = is_built_in_library(library);
  return Kernel(std::make_shared<client::KernelState>(client::KernelState{
      .variant = {entry},
      .library = is_built_in ? library : resolve_path(current_directory(), library),
      .result = protocol::Compiled{{.lowered_name = entry}}}));
}

const std::string& Kernel::entry() const { return state_->variant.entry; }

bool Kernel::ready() const { return wait_for({}); }

bool Kernel::wait_for(std::chrono::milliseconds timeout) const {
  if (!state_->result) state_->link->receive_for(*state_, timeout);
  return state_->result.has_value();
}

const KernelInfo& Kernel::outcome() const {
  if (!state_->result) state_->link->wait_for(*state_);
  return state_->result.value().info;
}

const KernelInfo& Kernel::info() const {
  const KernelInfo& ended = outcome();
  if (ended.error == ErrorCode::none) return ended;
  throw Error(ended.error, fmt::format("cannot compile {}: {}", entry(), ended.log));
}

std::string Kernel::binary() const {
  const std::string& fingerprint = info().fingerprint;
  std::string& held = state_->result.value().binary;
  if (!held.empty() || !state_->link) return held;
  std::string fetched =
      state_->link->call<protocol::Data>(protocol::FetchBinary{fingerprint}).bytes;
  if (!fetched.empty()) return fetched;

  // The binary has been evicted, or was found damaged, so compile it again.
  const auto again = std::make_shared<client::KernelState>(
      client::KernelState{state_->link, state_->program, state_->variant, "", true});
  state_->link->submit({&again, 1});
  if (Kernel(again).info().fingerprint != fingerprint) {
    throw Error(
        ErrorCode::compile_error,
        fmt::format(
            "{} has left the cache, and its headers or compiler have changed; compile it again",
            entry()));
  }
  return held = again->result.value().binary;
}

std::vector<AnyBuffer> Launch::buffers() const {
  std::vector<AnyBuffer> found;
  const auto add = [&](const AnyBuffer& buffer) {
    if (std::find(found.begin(), found.end(), buffer) == found.end()) found.push_back(buffer);
  };
  for (const Step& step : steps) {
    for (const Argument& argument : step.arguments) {
      for (const Argument::Reference& reference : argument.references) {
        add(reference.buffer);
        for (const AnyBuffer& target : reference.buffer.targets()) add(target);
      }
    }
  }
  return found;
}

Launch Launch::then(const Launch& next) const {
  Launch both{steps, fmt::format("{} + {}", label, next.label), bytes + next.bytes,
              flops + next.flops};
  both.steps.insert(both.steps.end(), next.steps.begin(), next.steps.end());
  return both;
}

Launch Launch::with_symbol(std::string name, AnyBuffer contents) const {
  Launch launch = *this;
  launch.steps.at(steps.size() - 1).symbols.emplace_back(std::move(name), std::move(contents));
  return launch;
}

Launch Launch::with_early(std::vector<AnyBuffer> inputs) const {
  Launch launch = *this;
  launch.steps.at(steps.size() - 1).early = std::move(inputs);
  return launch;
}

Launch Launch::with_work(double bytes_moved, double operations) const {
  return {steps, label, bytes_moved, operations};
}

Launch Launch::named(std::string name) const { return {steps, std::move(name), bytes, flops}; }

Argument offset(const AnyBuffer& buffer, std::uint64_t index) {
  return {std::string(sizeof(std::uint64_t), '\0'), alignof(std::uint64_t), {{buffer, 0, index}}};
}

Argument tensor_map(const AnyBuffer& buffer, TensorMap map) {
  return {
      std::string(tensor_map_bytes, '\0'), tensor_map_alignment, {{buffer, 0, 0, std::move(map)}}};
}

Argument make_struct(const std::vector<Argument>& members) { return lay_out_struct(members); }

}  // namespace kjit
