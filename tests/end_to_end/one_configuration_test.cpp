#include <fmt/core.h>
#include <sys/stat.h>

#include "base/process.hpp"
#include "spec/data/npy.hpp"
#include "spec/expr/elements.hpp"
#include "tests/support/cuda_double.hpp"
#include "tests/support/sweeping.hpp"

namespace kjit::test {
namespace {

using ::testing::ContainsRegex;

class Foreground : public Sweeping {
 protected:
  void SetUp() override {
    Sweeping::SetUp();
    write("k.cu", R"(#include <cstdio>
      __global__ void count(float* x) { x[threadIdx.x] = threadIdx.x; }
      template <int BUG, class T> __global__ void k(float* y, float** table, bool talks) {
        const int i = threadIdx.x;
        if (talks && i == 3) printf("thread 3 has %g\n", table[0][i]);
        y[i] = BUG == 1 && i % 4 == 3 ? -1 : table[0][i] * sizeof(T);
        if (BUG == 2) table[0][i] = 77;
      })");
    write("s.toml", R"*(problem.N = [8, 16]
      buffers = { x = { type = "f32", count = "N + 1" }, table.pointers = ["x + 1"], y = { type = "f32", shape = ["N // 4", 4], role = "out" } }
      setup = { source = "k.cu", entry = "count", grid = 1, block = "N + 1", args = ["x"] }
      kernel = { source = "k.cu", entry = "k<{BUG}, {T}>", params = { BUG = [0, 1], T = ["char"] }, where = "BUG < 3", grid = 1, block = "N", args = ["y", "table", true] }
      reference = { source = "k.cu", entry = "k<0, char>", grid = 1, block = "N", args = ["y", "table", false] })*");
  }

  Finished with(const std::string& verb, std::vector<std::string> more) const {
    more.insert(more.begin(), {verb, "s.toml", "--backend", std::string(to_string(GetParam()))});
    return kjit(more);
  }

  static std::vector<double> values_in(const std::string& file) {
    return spec::decode_elements(ElementType::f32,
                                 spec::decode_npy(read_file(file), ElementType::f32));
  }
};

TEST_P(Foreground, ShowsPrintfOnceAndChecksTheOutput) {
  const Finished finished = with("run", {"--config", "k BUG=0 T=unsigned char"});
  EXPECT_EQ(finished.status, 0) << finished.err;
  EXPECT_THAT(split(finished.out, '\n'),
              ElementsAre(AllOf(HasSubstr("k BUG=0 T=unsigned char on "),
                                HasSubstr("N=8 (the first of 2 problems)")),
                          "thread 3 has 4", "ok: y matches the reference"));
}

TEST_P(Foreground, PlacesAWrongOutputAndDumpsBothSides) {
  const Finished finished = with("run", {"--config", "BUG=1,N=8", "--dump", "dump/here"});
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.out,
              HasSubstr("wrong: y: 2 of 8 elements differ; y[0, 3] is -1, but should be 4"));
  EXPECT_THAT(values_in("dump/here/y.actual.npy"), ElementsAre(1, 2, 3, -1, 5, 6, 7, -1));
  EXPECT_THAT(values_in("dump/here/y.expected.npy"), ElementsAre(1, 2, 3, 4, 5, 6, 7, 8));
  EXPECT_THAT(read_file("dump/here/y.actual.npy"), HasSubstr("'shape': (2, 4,)"));
  EXPECT_THAT(with("run", {"--config", "BUG=2"}).out,
              HasSubstr("wrong: x is an input, but was changed"));
}

TEST_P(Foreground, SaysWhyAConfigurationCannotBeChosen) {
  for (const auto& [config, message] :
       {std::pair("", "2 configurations fit; give one value for BUG"),
        {"BUGG=0", "did you mean 'BUG'"},
        {"BUG=0,N=12", "no problem has N=12; to make one, use --set N=12"},
        {"BUG=3", "`where` condition"},
        {"BUG=0,BUG=1", "gives BUG twice"},
        {"BUG=", "no value for BUG"},
        {"other,BUG=0", "there is no kernel 'other'"}}) {
    const Finished finished = with("run", {"--config", config});
    EXPECT_EQ(finished.status, 2);
    EXPECT_THAT(finished.err, HasSubstr(message));
  }
  EXPECT_EQ(with("run", {"--config", "BUG=0,T=decltype(char(1))"}).status, 0);
  EXPECT_THAT(with("run", {"--config", "BUG=0,T=nothing"}).out, HasSubstr("compile_error: "));
  EXPECT_THAT(with("run", {"--config", "BUG=0", "--set", "N=12"}).out, HasSubstr("for N=12\n"));
}

TEST_P(Foreground, ACheckWithNoReferenceSaysSo) {
  write("s.toml", replace_all(read_file("s.toml"), "reference =", "# "));
  EXPECT_THAT(with("sweep", {"--check-only"}).out, HasSubstr("unchecked k: there is no reference"));
  EXPECT_THAT(with("run", {"--config", "BUG=1"}).out, HasSubstr("unchecked: y has no reference"));
}

TEST_P(Foreground, ExplainTimesOnlyWhatPasses) {
  write("s.toml", replace_all(read_file("s.toml"), "true]", "false]"));
  const Finished finished = with(
      "explain", {"--config", "BUG=0", "--config", "BUG=0,N=16", "--config", "BUG=1", "--no-ncu"});
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.out, AllOf(ContainsRegex("status +ok +ok +wrong\n"),
                                  ContainsRegex("time, us +[0-9.]+ +[0-9.]+ +-\n"),
                                  ContainsRegex("block +8 +16 +8\n"),
                                  HasSubstr("k BUG=1 T=char: y: 2 of 8 elements")));
}

KJIT_FOR_EACH_DEVICE(Foreground);

class Explain : public CudaDouble {
 protected:
  void SetUp() override {
    CudaDouble::SetUp();
    set_environment(
        "PATH", fmt::format("{}{}{}", path("tools:"), toolchain_file("nvdisasm/nvidia/cu13/bin:"),
                            environment_variable("PATH")));
    write("k.cu", R"(template <int SLOTS> __global__ void k(float* y, int n) {
        __shared__ float s[SLOTS];
        float own[64];
        for (int i = 0; i < 64; ++i) own[i] = y[i] * y[i + n];
        s[threadIdx.x] = own[SLOTS > 256 ? n : 0];
        __syncthreads();
        y[threadIdx.x] = s[n];
      })");
    write("s.toml", R"*(cache = "warm"
      buffers.y = { type = "f32", count = 256 }
      kernel = { source = "k.cu", entry = "k<{SLOTS}>", params.SLOTS = [256, 12000], grid = 1320, block = 256, args = ["y", "i32(5 if SLOTS == 256 else 15)"], flops = 1e8 })*");
  }

  Finished explain_both(std::vector<std::string> more) const {
    more.insert(more.begin(),
                {"explain", "s.toml", "--config", "SLOTS=256", "--config", "SLOTS=12000"});
    return kjit(more);
  }

  void pretend_ncu(const std::string& script) const {
    ::chmod(write("tools/ncu", "#!/bin/bash\n" + script).c_str(), 0755);
  }
};

TEST_F(Explain, NeedsNoGpuForWhatTheBinariesShow) {
  const Finished finished = explain_both({"--compile-only", "--arch", "sm_90a", "--sass", "--ptx"});
  EXPECT_EQ(finished.status, 0) << finished.err;
  EXPECT_THAT(finished.out, AllOf(ContainsRegex("stack +- +256 B"),
                                  ContainsRegex("limited by +warp slots +.*shared memory"),
                                  ContainsRegex("local memory +- +[0-9]+ \\(STL"),
                                  ContainsRegex("shared load +1 \\(LDS\\) +1"),
                                  HasSubstr("BAR.SYNC"), HasSubstr("st.shared")));
}

TEST_F(Explain, ReadsAmdsInstructionsToo) {
  require_compiler(Backend::hip);
  if (IsSkipped()) return;
  EXPECT_THAT(explain_both({"--compile-only", "--arch", "gfx90a", "--isa"}).out,
              AllOf(ContainsRegex("shared store +1 \\(ds_write_b32\\)"), HasSubstr("s_endpgm")));
}

// The script runs the real `kjit run`, and then prints a page as ncu does.
TEST_F(Explain, AddsWavesAndWhatNcuMeasures) {
  pretend_ncu(R"(while [[ $2 != run ]]; do shift; done; "$@" || exit
      echo "  k(float *, int) (1320, 1, 1)x(256, 1, 1), Context 1, Stream 13, Device 0, CC 9.0
      dram__bytes.sum.per_second   byte/s   1,500,000,000,000.25
      gpu__time_duration.sum   ns   5,000
      smsp__average_warps_issue_stalled_barrier_per_issue_active.ratio   inst   1
      smsp__average_warps_issue_stalled_long_scoreboard_per_issue_active.ratio   inst   8
      smsp__average_warps_issue_stalled_selected_per_issue_active.ratio   inst   1")");
  const Finished finished = explain_both({"--backend", "cuda"});
  EXPECT_EQ(finished.status, 0) << finished.err;
  EXPECT_THAT(finished.out,
              AllOf(ContainsRegex("against the first +- +3.000"),
                    ContainsRegex("of peak +30% f32 +10% f32"), ContainsRegex("waves +1.25 "),
                    ContainsRegex("idle in the last wave +75% "), ContainsRegex("DRAM +1500 GB/s"),
                    ContainsRegex("stall reason 1 +long scoreboard 80%")));

  pretend_ncu("echo '==ERROR== ERR_NVGPUCTRPERM - no permission'; exit 1");
  EXPECT_THAT(explain_both({"--backend", "cuda"}).out,
              HasSubstr("ncu measured nothing. ==ERROR== ERR_NVGPUCTRPERM"));
}

TEST_F(Explain, ACubinIsASourceWithTheSameResources) {
  for (const char* arch : {"sm_80", "sm_90a", "sm_120"}) {
    const Target target{Backend::cuda, arch};
    const Kernel built = client().compile(Source::file("k.cu"), "k<12000>", target);
    const Source cubin = Source::file(write("k.cubin", built.binary()));
    const KernelInfo adopted = client().compile(cubin, built.info().lowered_name, target).info();
    EXPECT_EQ(adopted.registers, built.info().registers);
    EXPECT_EQ(adopted.stack_bytes, built.info().stack_bytes);
    EXPECT_EQ(adopted.shared_bytes, 48000) << arch;
    EXPECT_EQ(adopted.machine_code, built.info().machine_code);
    EXPECT_THAT(client().compile(cubin, "k", target).outcome().log,
                HasSubstr("no kernel whose mangled name is k"));
  }
  EXPECT_THAT(client().compile(Source::file("k.cubin"), "k", {}).outcome().log,
              HasSubstr("only on the cuda back end"));
}

TEST_F(Explain, ADaemonLeavesTheToolThatWatchesItsClient) {
  set_environment("NV_SANITIZER_INJECTION_PORT_BASE", "49152");
  set_environment("LD_PRELOAD", is_sanitized ? "" : "libm.so.6");
  ASSERT_EQ(run_and_capture({{built_file("kjitd"), "--detach", "--leave-tool"}}).status, 0);
  EXPECT_THAT(
      read_file(fmt::format("/proc/{}/environ", client().status().pid)),
      AllOf(HasSubstr("KJIT_HOME="), Not(HasSubstr("NV_SANITIZER")), Not(HasSubstr("LD_PRELOAD"))));
}

// ncu waits for every process that its program started.
TEST_F(Explain, ADaemonThatStartsUnderAToolSoonExits) {
  set_environment("NV_NSIGHT_INJECTION_PORT_BASE", "49152");
  ASSERT_EQ(kjit({"run", "s.toml", "--config", "SLOTS=256"}).status, 0);
  const pid_t daemon = [] {
    std::optional<Client> running = Client::connect_if_running();
    return running ? static_cast<pid_t>(running->status().pid) : 0;
  }();
  EXPECT_TRUE(eventually([&] { return resident_bytes(daemon) == 0; }));
}

}  // namespace
}  // namespace kjit::test
