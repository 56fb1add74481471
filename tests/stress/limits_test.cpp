#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/files.hpp"
#include "base/process.hpp"
#include "tests/support/stress.hpp"

namespace kjit::test {
namespace {

// The daemon and all that it starts are capped, so that a refusal which came late would fail.
class Limits : public Stress {
 protected:
  void SetUp() override { cap(client().status().pid); }

  static void cap(pid_t pid) {
    const rlimit seconds{is_sanitized ? 200 : 20, is_sanitized ? 200 : 20};
    const rlimit bytes{1500 << 20, 1500 << 20};
    ASSERT_EQ(::prlimit(pid, RLIMIT_CPU, &seconds, nullptr), 0);
    ASSERT_TRUE(is_sanitized || ::prlimit(pid, RLIMIT_DATA, &bytes, nullptr) == 0);
  }

  Client client_with(const std::string& variable, const std::string& value) {
    set_environment(variable, value);
    return {};
  }

  void TearDown() override { EXPECT_EQ(compile_for(client(), 1).outcome().error, ErrorCode::none); }
};

TEST_F(Limits, AFrameIsRefusedOnItsLengthAlone) {
  protocol::Channel channel = raw_client();
  channel.send("\xff\xff\xff\xff");
  EXPECT_THAT(
      error_of([&] { protocol::expect<protocol::Done>(channel.receive().value().message); }).what(),
      HasSubstr("over the limit of 256"));
  EXPECT_FALSE(channel.receive().has_value());
}

TEST_F(Limits, AnEndlessSourceFileIsRefused) {
  const pid_t compiler = start_kjit({"compile", "/dev/zero", "--entry", "k", "--backend", "host"});
  cap(compiler);
  EXPECT_EQ(describe_exit(wait_for_exit(compiler)), "exited with status 2");
  EXPECT_THAT(read_file("kjit.err"), HasSubstr("/dev/zero is over the limit of 64"));
}

TEST_F(Limits, InMemoryHeadersCountAsSource) {
  const std::string half(protocol::max_source_bytes / 2 + 1, ' ');
  const KernelInfo refused =
      client()
          .compile(Source::text(half), "k", {Backend::host}, {.headers = {{"h", half}}})
          .outcome();
  EXPECT_EQ(refused.error, ErrorCode::invalid_argument);
  EXPECT_THAT(refused.log, HasSubstr("over the limit of 64"));
}

TEST_F(Limits, ACompileThatEatsMemoryIsStoppedAndNotCached) {
  std::string text = "#define M0 int x;\n";
  for (int i = 1; i < 40; ++i) text += fmt::format("#define M{} M{} M{}\n", i, i - 1, i - 1);
  text += "#define ONCE(x) x\n__global__ void k() { ONCE(M39) }";
  // NVRTC needs more time than memory for those macros.
  const std::string huge =
      "__device__ int big[1 << 29] = {1}; __global__ void k(int* y) { *y = big[*y]; }";
  Client frugal = client_with("KJIT_COMPILE_MIB", "300");
  for (const Backend backend : {Backend::host, Backend::cuda, Backend::hip}) {
    const KernelInfo stopped =
        frugal
            .compile(Source::text(backend == Backend::cuda ? huge : text), "k", target_for(backend))
            .outcome();
    if (stopped.error == ErrorCode::unavailable) return lacking(stopped.log);
    EXPECT_EQ(stopped.error, ErrorCode::compiler_crash);
    EXPECT_THAT(stopped.log, HasSubstr("its limit of 300")) << to_string(backend);
  }
  EXPECT_EQ(client().cache().stats().entries, 0U);
}

TEST_F(Limits, ALimitThatIsNoNumberIsNamed) {
  Client confused = client_with("KJIT_COMPILE_MIB", "2G");
  EXPECT_THAT(compile_for(confused, 1).outcome().log, HasSubstr("KJIT_COMPILE_MIB is '2G'"));
}

TEST_F(Limits, ABufferPastTheDevicesMemoryIsAnOrdinaryError) {
  Device device = client_with("KJIT_HOST_MIB", "64").open_device(Backend::host);
  const Buffer<float> held = device.buffer<float>(10 << 20, constant(3));
  for (const std::uint64_t count : {std::uint64_t{10} << 20, std::uint64_t{1} << 40, UINT64_MAX})
    EXPECT_EQ(error_of([&] { device.buffer<float>(count); }).code(), ErrorCode::out_of_memory);
  EXPECT_EQ(held.download().back(), 3);
  EXPECT_EQ(device.restarts(), 0U);
}

TEST_F(Limits, RotationMakesDoWithFewerCopiesAndSaysSo) {
  Client small = client_with("KJIT_HOST_MIB", "8");
  Device device = small.open_device(Backend::host);
  const Launch launch = compile_for(small, 1).bind({}, device.output<int>(1 << 18));
  const Timing timing = device.time({launch}, {.rounds = 1}).at(0);
  EXPECT_GT(timing.copies, 1U);
  EXPECT_LT(timing.copies, 8U);
  EXPECT_THAT(timing.cache_note,
              HasSubstr(fmt::format("memory allows only {} copies", timing.copies)));
}

}  // namespace
}  // namespace kjit::test
