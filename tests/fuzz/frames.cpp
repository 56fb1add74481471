#include <algorithm>

#include "protocol/codec.hpp"
#include "tests/fuzz/harness.hpp"
#include "tests/fuzz/target.hpp"

namespace kjit::fuzz {
namespace {

void require_round_trip(const protocol::Envelope& envelope) {
  if (!envelope.message) return;
  const std::string frame = protocol::encode(envelope.id, *envelope.message);
  const protocol::Envelope again = without_refusal([&] { return protocol::decode(frame); });
  require(again.message && protocol::encode(again.id, *again.message) == frame,
          "a message survives being sent on");
}

template <class... Kinds>
Seeds one_of_each(std::type_identity<std::variant<Kinds...>> /*message*/) {
  return {protocol::encode(1, Kinds{})...};
}

}  // namespace

void fuzz_frames(std::string_view input) {
  const std::size_t piece_bytes = 1 + input.size() % 251;
  protocol::FrameReader reader;
  while (!input.empty()) {
    const auto [room, room_bytes] = reader.prepare();
    const std::size_t count = input.copy(room, std::min(room_bytes, piece_bytes));
    reader.commit(count);
    input.remove_prefix(count);
    while (const std::optional<protocol::Envelope> envelope = reader.next())
      require_round_trip(*envelope);
  }
}

Seeds frames_seeds() {
  using namespace protocol;
  const LaunchPlan::Argument argument{"bytes", {{7, 8, 16, TensorMap{{4, 5}, {2, 1}, {64}}}}};
  const Arm arm{{{3, {.grid = {2, 3, 4}, .block = 64}, {argument}, {{"symbol", 7}}}}, 1.5, 2.5};
  const Program program{
      "k.cu", "text", {Backend::cuda, "sm_90"}, {.defines = {{"N", "4"}}, .flags = {"-O3", "-G"}}};
  const KernelInfo kernel{.lowered_name = "k", .registers = 32, .parameter_bytes = {8, 4}};
  Seeds seeds = one_of_each(std::type_identity<Message>());
  seeds.insert(seeds.end(),
               {encode(1, Hello{1, "/", {"PATH=/bin"}}) + encode(2, ListDevices{}),
                encode(3, Compile{program, {{"k<1>", {{"M", "2"}}}, {"k<2>"}}, true}),
                encode(4, Built{{kernel, kernel}, "binary", "manifest"}),
                encode(5, Check{arm, {{1, 2, {1e-3, 1e-4}}}}),
                encode(6, Time{{arm, arm}, {.cache = CacheMode::flush}}),
                encode(7, TimeReport{{{.label = "k", .samples_us = {1.5, 2.5}}}}),
                encode(8, RecordMeasurements{{{.key = "key", .kernel = "k", .time_us = 1.5}}}),
                encode(9, Failure{ErrorCode::fault, "boom", 3})});
  return seeds;
}

}  // namespace kjit::fuzz
