#include "protocol/codec.hpp"

#include <cmath>
#include <cstring>
#include <random>

#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

protocol::Time sample_request() {
  const LaunchPlan::Argument argument{std::string("\0\1\2", 3),
                                      {{7, 8, 16, TensorMap{{4, 5}, {2, 1}}}}};
  return {{{{{3, {.grid = {2, 3, 4}, .block = 64, .shared_bytes = 99}, {argument}}}, 1.5, 2.5}},
          {.cache = CacheMode::flush, .rounds = 0, .sample_time = std::chrono::microseconds(7)}};
}

void feed(protocol::FrameReader& reader, std::string_view bytes) {
  bytes.copy(reader.prepare().data, bytes.size());
  reader.commit(bytes.size());
}

TEST(Codec, NestedMessageSurvivesTheWire) {
  const protocol::Envelope envelope = protocol::decode(protocol::encode(42, sample_request()));
  const auto request = protocol::expect<protocol::Time>(envelope.message);
  const LaunchPlan::Step& step = request.arms.at(0).steps.at(0);
  EXPECT_EQ(envelope.id, 42U);
  EXPECT_EQ(request.options.cache, CacheMode::flush);
  EXPECT_EQ(request.options.rounds, 0U);  // not the default
  EXPECT_EQ(request.options.sample_time.count(), 7);
  EXPECT_EQ(step.geometry.grid.z, 4);
  EXPECT_EQ(step.arguments.at(0).bytes, std::string("\0\1\2", 3));
  EXPECT_THAT(step.arguments[0].references.at(0).tensor_map.value().shape, ElementsAre(4, 5));
}

TEST(Codec, PipelinedFramesAreCutWhereverTheBytesArrive) {
  const std::string stream = protocol::encode(1, protocol::Data{"x"}) +
                             protocol::encode(2, sample_request()) +
                             protocol::encode(3, protocol::Done{});
  protocol::FrameReader reader;
  std::vector<std::uint64_t> ids;
  for (std::size_t at = 0; at < stream.size(); at += 7) {
    feed(reader, std::string_view(stream).substr(at, 7));
    while (const auto envelope = reader.next()) ids.push_back(envelope->id);
  }
  EXPECT_THAT(ids, ElementsAre(1, 2, 3));
}

TEST(Codec, OversizedFrameIsRefusedBeforeItArrives) {
  protocol::FrameReader reader;
  feed(reader, "\xff\xff\xff\x7f");
  EXPECT_THAT(error_of([&] { reader.next(); }).what(), HasSubstr("over the limit"));
}

TEST(Codec, DamagedFramesAreRefusedOrReadWithinTheirBounds) {
  const std::string frame = protocol::encode(1, sample_request());
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    std::string damaged = frame;
    damaged[random() % damaged.size()] = static_cast<char>(random());
    try {
      protocol::decode(damaged);
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 1000);
}

TEST(Codec, FrameThatPointsManyTimesToOneStringIsRefused) {
  std::vector<std::string> environment(100, "short");
  environment[0].assign(10'000, 'x');
  std::string frame = protocol::encode(1, protocol::Hello{.environment = environment});
  // The vector is its length, then for each string how far ahead it lies.
  const std::size_t first = frame.find(std::string("\x64\0\0\0", 4)) + 4;
  const std::size_t long_string = frame.find(environment[0]) - 4;
  for (std::size_t at = first; at < first + 4 * environment.size(); at += 4) {
    const auto ahead = static_cast<std::uint32_t>(long_string - at);
    std::memcpy(&frame[at], &ahead, sizeof ahead);
  }
  EXPECT_THAT(error_of([&] { protocol::decode(frame); }).what(),
              HasSubstr("more than its own size"));
}

TEST(Codec, VectorOffItsAlignmentIsReadAsItLies) {
  const std::vector<double> samples{1.5, 2.5};
  std::string frame = protocol::encode(1, protocol::TimeReport{{{.samples_us = samples}}});
  const std::size_t vector = frame.find(std::string("\2\0\0\0\0\0\0\0\0\0\xf8\x3f", 12));
  const std::string moved = frame.substr(vector, 20);
  frame.resize((frame.size() + 7) / 8 * 8);
  const auto word_at = [&](std::size_t at) { return reinterpret_cast<std::uint32_t*>(&frame[at]); };
  for (std::size_t at = 4; at < vector; at += 4) {
    if (at + *word_at(at) == vector) *word_at(at) = static_cast<std::uint32_t>(frame.size() - at);
  }
  frame.replace(vector, moved.size(), moved.size(), '\0') += moved;
  *word_at(0) = static_cast<std::uint32_t>(frame.size() - 4);
  const auto report = protocol::expect<protocol::TimeReport>(protocol::decode(frame).message);
  EXPECT_EQ(report.timings.at(0).samples_us, samples);
}

TEST(Codec, FailureBecomesTheErrorThatCausedIt) {
  const std::string frame =
      protocol::encode(1, protocol::to_failure(Error(ErrorCode::fault, "boom", 3)));
  const Error error =
      error_of([&] { protocol::expect<protocol::Done>(protocol::decode(frame).message); });
  EXPECT_EQ(error.code(), ErrorCode::fault);
  EXPECT_STREQ(error.what(), "boom");
  EXPECT_EQ(error.culprit(), 3U);
}

template <class Format>
void expect_every_code_round_trips(unsigned codes) {
  for (unsigned code = 0; code < codes; ++code) {
    const float value = Format::decode(code);
    if (std::isinf(value) && codes == 256) continue;  // 8-bit formats saturate
    ASSERT_EQ(Format::encode(value), std::isnan(value) ? Format::nan : code);
  }
}

TEST(NarrowFloat, EveryCodeRoundTrips) {
  expect_every_code_round_trips<narrow::F16>(1 << 16);
  expect_every_code_round_trips<narrow::Bf16>(1 << 16);
  expect_every_code_round_trips<narrow::F8e4m3>(1 << 8);
  expect_every_code_round_trips<narrow::F8e5m2>(1 << 8);
  expect_every_code_round_trips<narrow::F8e4m3fnuz>(1 << 8);
}

TEST(NarrowFloat, RoundsToEvenAndKnowsItsLimits) {
  EXPECT_EQ(f16(1).bits, 0x3c00);
  EXPECT_EQ(f16(1 + 0x1p-11).bits, 0x3c00);
  EXPECT_EQ(f16(1 + 3 * 0x1p-11).bits, 0x3c02);
  EXPECT_EQ(f16(0x1p-25).bits, 0);
  EXPECT_EQ(f16(0x1.01p-25).bits, 1);
  EXPECT_EQ(f16(65520).bits, 0x7c00);
  EXPECT_EQ(bf16(-2).bits, 0xc000);
  EXPECT_EQ(static_cast<float>(f8e4m3(1e9)), 448);
  EXPECT_EQ(static_cast<float>(f8e5m2(-1e9)), -57344);
  EXPECT_EQ(static_cast<float>(f8e4m3fnuz(1e9)), 240);
  EXPECT_EQ(f8e4m3fnuz(-0.0).bits, 0);
}

}  // namespace
}  // namespace kjit::test
