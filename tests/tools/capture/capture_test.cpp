#include "tools/capture/capture.hpp"

#include <fmt/core.h>

#include "kjit/sweep.hpp"
#include "tests/support/cuda_double.hpp"
#include "tools/capture/kernel_name.hpp"

namespace kjit::test {
namespace {

TEST(KernelName, TakesAMangledNameApart) {
  const capture::KernelName name("_ZN3ops12_GLOBAL__N_14axpyILj64ESt4pairIifELb1EEEvPT0_");
  EXPECT_EQ(name.qualified, "ops::axpy");
  EXPECT_EQ(name.plain, "axpy");
  EXPECT_THAT(name.template_arguments, ElementsAre("64u", "std::pair<int,float>", "true"));
  EXPECT_EQ(capture::KernelName("f").instance, "f");
}

// The real library is injected into a Python script, which plays a CUDA program on the doubles.
class Capture : public CudaDouble {
 protected:
  void SetUp() override {
    if (is_sanitized) GTEST_SKIP() << "Python cannot load a library that has a sanitizer";
    CudaDouble::SetUp();
    if (IsSkipped() || HasFailure()) return;
    if (!is_file(built_file("libcupti_double.so"))) return lacking("cupti.h was not found");
    write("driver/libcupti.so.13", read_file(built_file("libcupti_double.so")));
    for (const std::string name : {"kernels.cu", "fake_cuda.py"})
      write(name, read_file(project_file("tests/cases/capture/" + name)));
  }

  // In the script, `kernel` is the entry.
  std::vector<std::string> program(const std::string& entry, const std::string& script) {
    const Kernel kernel =
        client().compile(Source::file("kernels.cu"), entry, target_for(Backend::cuda));
    write("k.cubin", kernel.binary());
    return {
        "python3",
        write(
            "program.py",
            fmt::format(
                "from fake_cuda import *\nfrom struct import pack\nkernel = Kernel('k', '{}')\n{}",
                kernel.info().lowered_name, script))};
  }

  Finished capture_with(std::vector<std::string> options,
                        const std::vector<std::string>& command) const {
    options.insert(options.begin(), "capture");
    options.emplace_back("--");
    options.insert(options.end(), command.begin(), command.end());
    return kjit(options);
  }

  // The driver's double runs no kernel, so the source on `host` takes the place of the cubin.
  static std::string replay_on_host(const std::string& file) {
    for (const auto& problem :
         sweep::Sweep::file(file, {.backend = Backend::host}).run({.check_only = true}).problems) {
      if (problem.results.at(0).status != sweep::Status::ok) return problem.results[0].message;
    }
    return "";
  }

  // The sweep files' texts, each of which must replay.
  std::vector<std::string> capture_on_host(const std::vector<std::string>& command) {
    make_directories(path("recording"));
    EXPECT_EQ(capture::run_recorded(command, {path("recording"), "."}), 0);
    const capture::Recording recording = capture::read_recording(path("recording"));
    EXPECT_THAT(recording.notes, IsEmpty());
    std::vector<std::string> texts;
    for (capture::CapturedSweep& job :
         sweeps_for(recording.launches, {"kernels.cu", read_file("kernels.cu")}, 8)) {
      const capture::WrittenSweep written = write_sweep(job, path("."), replay_on_host);
      EXPECT_EQ(written.failure, "");
      EXPECT_EQ(replay_on_host(written.path), "");
      texts.push_back(read_file(written.path));
    }
    return texts;
  }

  std::vector<std::string> axpy_program(const std::string& rest) {
    return program("ops::axpy<64, float, true>", R"(
def axpy(n, has_bias=False, y=None):
    x, y = floats(range(n)), y or floats([0] * n)
    def work(): y[:] = [0.5 * v + 0.1 + has_bias * v + 2 for v in x]
    struct = pack('QQQif2B6x', at(x), has_bias * at(x), at(y), n, 0.5, 1, 2)
    kernel.launch((n + 63) // 64, 64, [struct, pack('f', 0.1)], work)
    return y
)" + rest);
  }
};

TEST_F(Capture, AStructGetsItsNamesAndEachShapeIsAProblem) {
  const auto texts = capture_on_host(axpy_program("for n in 100, 100, 300: axpy(n)"));
  ASSERT_EQ(texts.size(), 1);
  EXPECT_THAT(
      texts[0],
      AllOf(
          HasSubstr("launch = 2\nn = 300\n"), Not(HasSubstr("launch = 3")),
          HasSubstr(R"(y = { type = "f32", count = "n", role = "out" })"),
          HasSubstr("entry = \"ops::axpy<{BLOCK}, {T}, {ADD}>\"\nparams.BLOCK = [64]\nparams.T = "
                    "[\"float\"]\nparams.ADD = [true]\n"),
          HasSubstr(
              R"*(args = [["x", "null", "y", "i32(n)", "f32(0.5)", "u8(flags_0)", "u8(flags_1)"], "f32(0.1)"])*")));

  write("kernels.cu", replace_all(read_file("kernels.cu"), "i < p.n", "i + 1 < p.n"));
  EXPECT_THAT(replay_on_host("axpy.toml"), HasSubstr("y: 1 of 100 elements"));
}

TEST_F(Capture, ReadsDerivedStructsVectorsAndFunctionArguments) {
  const auto texts = capture_on_host(program("nested<twice<float>>", R"(
x, y = floats([1, 2]), floats([0, 0])
def work(): y[:] = [5, 7]
for rate in 0.5, 0.25:
    kernel.launch(1, 2, [pack('Qb7xb7xffQ', at(x), 1, 2, 3, 4, at(y)), pack('f', rate)], work))"));
  EXPECT_THAT(texts, ElementsAre(AllOf(HasSubstr(R"(params.F = ["twice<float>"])"),
                                       Not(HasSubstr("launch = 2")), HasSubstr(R"("x_data", )"),
                                       HasSubstr(R"*("f32(3.0)", "f32(4.0)", "y_data")*"),
                                       HasSubstr("tag = 1\nflag = 2\n"))));
}

TEST_F(Capture, AnOverloadIsNamedByACast) {
  const auto texts = capture_on_host(program("static_cast<void (*)(float*, int)>(over)", R"(
for n in 1, 2:
    y = floats([0] * 4)
    def work(): y[:n] = [n] * n
    kernel.launch(n, 1, [pack('Q', at(y)), pack('i', n)], work))"));
  EXPECT_THAT(texts, ElementsAre(AllOf(HasSubstr("static_cast<void (*)(float*, int)>(over)"),
                                       HasSubstr(R"(grid = ["n"])"))));
}

TEST_F(Capture, LaunchesThatAliasDifferentlyGetFilesOfTheirOwn) {
  const auto texts = capture_on_host(axpy_program("axpy(100); axpy(101, has_bias=True)"));
  EXPECT_THAT(texts,
              ElementsAre(HasSubstr(R"(["x", "null", "y")"), HasSubstr(R"(["x", "x", "y")")));
  EXPECT_TRUE(is_file("axpy-2.toml"));
}

TEST_F(Capture, AnOutputThatHeldItsResultAlreadyIsStillAnOutput) {
  const auto texts =
      capture_on_host(axpy_program("axpy(10, y=floats([0.5 * v + 2.1 for v in range(10)]))"));
  EXPECT_THAT(texts, ElementsAre(AllOf(HasSubstr("npy.y = "), Not(HasSubstr("npy.x = ")))));
}

TEST_F(Capture, KeepsOffsetsConstantsAndInfinities) {
  const auto texts = capture_on_host(program("shift", R"(
both = floats(range(64))
kernel.table()[3] = 100
def work(): both[1:21] = [v + 100 for v in both[33:53]]
kernel.launch(1, 32, [pack('Q', at(both, 1)), pack('i', 20), pack('Q', at(both, 33)), pack('f', float('inf'))], work))"));
  EXPECT_THAT(
      texts, ElementsAre(AllOf(
                 HasSubstr(R"*(args = ["to + 1", "i32(in_)", "to + 33", ["i32(2139095040)"]])*"),
                 HasSubstr(R"(role = "inout")"), HasSubstr(R"(symbols = { "table" = "table" })"))));
}

TEST_F(Capture, PyTorchsTensorsAreCutOutOfTheirSegment) {
  const auto texts = capture_on_host(program("accumulate", R"(
segment = floats(range(1024))
pretend_to_be_pytorch((at(segment, 128), 80), (at(segment, 256), 88))
def work(): segment[128:148] = [a + b for a, b in zip(segment[128:148], segment[258:278])]
kernel.launch(1, 32, [pack('Q', at(segment, 128)), pack('i', 20), pack('Q', at(segment, 258))], work))"));
  EXPECT_THAT(
      texts,
      ElementsAre(AllOf(HasSubstr(R"(sum = { type = "f32", count = "n", role = "inout")"),
                        HasSubstr(R"(x = { type = "f32", count = 22,)"), HasSubstr(R"("x + 2")"))));
}

TEST_F(Capture, TheProgramsOwnBinaryReplaysWithItsTensorMapAndCluster) {
  const Finished finished = capture_with({"--kernel", "^til", "-o", "out"}, program("tiles", R"(
matrix, y = floats(range(512)), floats([0] * 4)
encoded = bytearray(tensor_map(at(matrix), 16, 64))
encoded[10] &= ~0x20
def work(): y[0] = 1
kernel.launch(4, 32, [bytes(encoded), pack('i', 5), pack('Q', at(y))], work, cluster=2)
print('result')
exit(7))"));
  EXPECT_EQ(finished.status, 7);
  EXPECT_EQ(finished.out, "result\n");
  EXPECT_THAT(finished.err, HasSubstr("wrote out/tiles.toml with 1 shape;"));
  EXPECT_THAT(read_file("out/tiles.toml"),
              AllOf(HasSubstr("pdl = true"), HasSubstr(R"(early = ["buffer0"])")));
  EXPECT_THAT(calls(),
              AllOf(HasSubstr("map f16 shape 64 16 strides 128 box 32 8 swizzle 64 promotion 256"),
                    HasSubstr("grid 4 1 1 block 32 1 1 cluster 2 1 1 shared 2048 n 5")));
  EXPECT_THAT(list_directory("out"),
              ::testing::UnorderedElementsAre("out/tiles", "out/tiles.toml"));
  EXPECT_THAT(capture_with({"--kernel", "tiles", "-o", "out"}, {"true"}).err,
              HasSubstr("has tiles.toml in it"));
}

TEST_F(Capture, SaysWhatItLeftOut) {
  const auto command = axpy_program("axpy(10); axpy(5000); axpy(20); axpy(30)");
  EXPECT_THAT(
      capture_with({"--kernel", "axpy<64", "-o", "a", "--max-shapes", "2", "--max-size", "1K"},
                   command)
          .err,
      AllOf(HasSubstr("its buffers hold 39.1 KiB"),
            HasSubstr("further shapes, since --max-shapes is 2"), HasSubstr("with 2 shapes")));
  EXPECT_THAT(capture_with({"--kernel", "gemm", "-o", "b"}, command).err,
              HasSubstr("no launch matches 'gemm'"));
  EXPECT_THAT(
      capture_with({"--kernel", "axpy", "-o", "b"}, axpy_program("begin_graph(); axpy(10)")).err,
      HasSubstr("axpy: not captured: it went into a CUDA graph"));
  EXPECT_THAT(capture_with({}, {"true"}).err, HasSubstr("did not start CUDA"));
  EXPECT_EQ(capture_with({}, {"sh", "-c", "kill -9 $$"}).status, 137);
  EXPECT_THAT(capture_with({"--kernel", "(", "-o", "b"}, command).err,
              HasSubstr("not a regular expression"));
  EXPECT_THAT(capture_with({}, {"no-such-program"}).err,
              HasSubstr("there is no program 'no-such-program'"));
}

TEST_F(Capture, AFailedReplayNamesTheBufferThatHoldsPointers) {
  make_directories(path("recording"));
  capture::run_recorded(program("accumulate", R"(
y, x = floats([0] * 8), floats([0] * 8)
c.memmove(x, pack('Q', at(floats([1]))), 8)
def work(): y[0] = 1
kernel.launch(1, 32, [pack('Q', at(y)), pack('i', 8), pack('Q', at(x))], work))"),
                        {path("recording"), "."});
  auto sweeps = sweeps_for(capture::read_recording(path("recording")).launches,
                           {"kernels.cu", read_file("kernels.cu")}, 8);
  EXPECT_THAT(write_sweep(sweeps.at(0), path("."), replay_on_host).failure,
              HasSubstr("x holds pointers"));
}

TEST_F(Capture, WithoutAPatternItListsKernelsByTotalTime) {
  const Finished finished =
      capture_with({}, axpy_program("axpy(64); axpy(128); kernel.symbol = b'slow'; axpy(640); "
                                    "kernel.symbol = b'quick'; axpy(1)"));
  EXPECT_THAT(finished.out,
              ::testing::ContainsRegex("71.4% +0.0100 +1 +10.00 +slow\n +21.4% +0.0030 +2 "
                                       "+1.500 +ops::axpy<64, float, true>\n.*quick"));
}

}  // namespace
}  // namespace kjit::test
