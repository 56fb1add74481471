#include <fmt/core.h>

#include <cmath>
#include <filesystem>
#include <numeric>
#include <span>

#include "base/process.hpp"
#include "tests/support/sweeping.hpp"

namespace kjit::test {
namespace {

using ::testing::Each;
using ::testing::SizeIs;

std::string shipped(const std::string& name) { return project_file("kernel_sources/" + name); }

class ShippedKernels : public Sweeping {
 protected:
  // A copy of kernel_sources with one file edited.
  void copy_with(const std::string& name, const std::string& from, const std::string& to) const {
    std::filesystem::copy(shipped(""), path("kernel_sources"),
                          std::filesystem::copy_options::recursive);
    EXPECT_THAT(read_file(shipped(name)), HasSubstr(from));
    write("kernel_sources/" + name, replace_all(read_file(shipped(name)), from, to));
  }

  // On `host`, where other shapes take most of a sweep's time.
  std::string on_its_own_shapes(const std::string& name) {
    return write("own_shapes.toml", fmt::format("include = '{}'\nprobe_shapes = {}", shipped(name),
                                                GetParam() != Backend::host));
  }
};

// On `host`, the probes of a slow kernel use all the time that they are given.
constexpr const char* probe_seconds = "4";

TEST_P(ShippedKernels, QuantisedGemmsMatchTheirReferencesOnRaggedShapes) {
  const Json results =
      sweep(on_its_own_shapes("quantized/edges.toml"), {"--timeout", probe_seconds});
  for (std::size_t problem = 0; problem < 3; ++problem) {
    EXPECT_THAT(column(results, "status", problem), Each("ok"));
    EXPECT_THAT(column<bool>(results, "checked", problem), Each(true));
    EXPECT_EQ(results["problems"][problem]["best_by_kernel"].size(), 3U);
  }
}

TEST_P(ShippedKernels, StreamKMatchesItsReference) {
  const std::string file = write("stream.toml", fmt::format(R"(include = '{}'
    problem = {{ M = 21, N = 150, K = 1168 }}
    [kernel]
    extends = "int4"
    params = {{ ROWS = 16, DWN = 4, KS = 0, DEPTH = 256, STAGES = 2 }})",
                                                            shipped("quantized/common.toml")));
  EXPECT_THAT(column(sweep(file, {"--timeout", probe_seconds}), "status"),
              AllOf(SizeIs(1), Each("ok")));
}

TEST_P(ShippedKernels, QuantisedGemmsThatTradeRegistersMatchTheirReferences) {
  if (device().info().arch != "sm_90a") GTEST_SKIP() << "only Hopper trades registers";
  const std::string file = write("tall.toml", fmt::format(R"(include = '{}'
    problem = {{ M = 121, N = 214, K = 1168 }}
    [kernel]
    extends = "int4"
    [kernel.params]
    ROWS = 128
    DWN = [8, 12]
    KS = [1, 4]
    DEPTH = "256 if DWN == 8 else 128"
    STAGES = "3 if DWN == 8 else 5")",
                                                          shipped("quantized/common.toml")));
  EXPECT_THAT(column(sweep(file, {"--cache", "warm"}), "status"), AllOf(SizeIs(4), Each("ok")));
}

TEST_P(ShippedKernels, QuantisedGemmsMatchTheirReferencesAtEachWgmmaWidth) {
  if (device().info().arch != "sm_90a") GTEST_SKIP() << "only Hopper has wgmma";
  const std::string file = write("widths.toml", fmt::format(R"*(include = '{}'
    problem = {{ M = 155, N = 70, K = 400 }}
    template.gemm.params = {{ ROWS = "range(16, 161, 16)", DWN = 4, KS = 1, DEPTH = 128 }}
    template.gemm.derive.TM = "ROWS // 16"
    kernel = [{{ extends = "int4" }}, {{ extends = "mxfp4" }}])*",
                                                            shipped("quantized/common.toml")));
  EXPECT_THAT(column(sweep(file, {"--cache", "warm"}), "status"), AllOf(SizeIs(20), Each("ok")));
}

TEST_P(ShippedKernels, Mxfp4HoldsScalesThatAreFarApart) {
  const std::string file = write("wide.toml", fmt::format(R"*(include = '{}'
    problem = {{ M = 3, N = 20, K = 256 }}
    [kernel]
    extends = "mxfp4"
    params.DWN = 4
    buffers.scales = {{ type = "u8", shape = ["N", "K // 32"], fill = "randint(90, 128)" }})*",
                                                          shipped("quantized/edges.toml")));
  EXPECT_THAT(column(sweep(file), "status"), Each("ok"));
}

// The references are written from the same definitions as the kernels, so these are worked out by
// hand.
TEST_P(ShippedKernels, QuantisedReferencesGiveKnownValues) {
  const auto first_output = [&](const std::string& format, unsigned word,
                                std::uint16_t scale_bits) {
    const auto c = device().output<bf16>(1);
    const Kernel kernel = client().compile(Source::file(shipped("quantized/reference.cu")),
                                           "reference", template_args(format), device().target());
    device().launch(kernel.bind({1, 32}, c, device().buffer<f8e4m3>(16, constant(2)),
                                device().buffer<float>(1, constant(0.125)),
                                device().buffer<unsigned>(16, constant(word)),
                                device().buffer<std::uint16_t>(1, constant(scale_bits)), 1, 16));
    return static_cast<float>(c.download()[0]) / 4;  // the mean weight
  };
  EXPECT_EQ(first_output("Int4", 0x33333333, f16(0.5).bits), -2.5);
  EXPECT_EQ(first_output("Mxfp4", 0xdddddddd, 129), -12);
  EXPECT_EQ(first_output("Mxfp4", 0x17171717, 127), 3.25);
  EXPECT_EQ(first_output("Trellis<2>", 0, 0),
            1.875);  // 0x3b60 is 0.921875, and twice that rounds up
}

TEST_P(ShippedKernels, FormatsBenchmarkNamesEachFormatsBest) {
  const Output run = run_and_capture({{built_file("bench_formats"), "3", "40", "272"}});
  EXPECT_EQ(run.status, 0);
  EXPECT_THAT(run.text,
              AllOf(HasSubstr("gemm<Trellis<2>, "), HasSubstr("4.25 bits"), HasSubstr("Hadamard")));
}

TEST_P(ShippedKernels, LadderRunsWhatTheDeviceHasAndSaysWhyNotTheRest) {
  const Json results =
      sweep(shipped("gemm/ladder.toml"), {"--set", "SIZE=72,128", "--cache", "warm"});
  for (const Json& problem : results["problems"]) {
    for (const Json& result : problem["results"]) {
      const auto kernel = result["kernel"].get<std::string>();
      const bool runs =
          kernel == "tiled" || (device().info().arch == "sm_90a" && !kernel.starts_with("amd_"));
      if (runs || result["status"] != "skipped") {
        EXPECT_EQ(result["status"], "ok") << result;
        EXPECT_EQ(result["checked"], true);
      } else {
        EXPECT_THAT(result["message"].get<std::string>(), HasSubstr("it needs "));
      }
    }
  }
}

TEST_P(ShippedKernels, DeltaNetIsBitExactButForTheControl) {
  const Json results = sweep(on_its_own_shapes("recurrence/delta_net.toml"),
                             {"--set", "HEADS=2", "--set", "POSITIONS=3", "--set", "WARPS=4",
                              "--cache", "warm", "--timeout", probe_seconds});
  for (std::size_t problem = 0; problem < 2; ++problem) {
    EXPECT_THAT(column(results, "status", problem), ElementsAre("ok", "ok", "ok", "wrong"));
    EXPECT_THAT(column<double>(results, "max_error", problem),
                ElementsAre(0, 0, 0, AllOf(::testing::Gt(0), ::testing::Lt(1e-6))));
    EXPECT_EQ(results["problems"][problem]["results"][3]["findings"].size(), 2 + problem);
  }
}

TEST_P(ShippedKernels, DeltaNetBaselineFollowsTheRecurrence) {
  constexpr std::size_t size = 128;
  constexpr std::size_t heads = 2;
  constexpr std::size_t steps = 3 * heads;
  const auto vectors = [&] { return device().buffer<float>(steps * size, normal(0, 0.1)); };
  const auto q = vectors(), k = vectors(),
             v = vectors();  // NOLINT(readability-isolate-declaration)
  const auto g = device().buffer<float>(steps, uniform(-0.3, -0.001));
  const auto beta = device().buffer<float>(steps, uniform(0.05, 0.95));
  const auto state = device().inout<float>(heads * size * size, normal(0, 0.1));
  const auto y = device().output<float>(steps * size);

  const std::array host{q.download(), k.download(), v.download(), g.download(), beta.download()};
  std::vector<float> rows = state.download();
  std::vector<double> outputs;
  for (std::size_t i = 0; i < steps * size; ++i) {
    const std::size_t step = i / size;
    const std::span row(&rows[i % (heads * size) * size], size);
    for (float& r : row) r *= std::exp(host[3][step]);
    const double d = host[4][step] * (host[2][i] - std::inner_product(row.begin(), row.end(),
                                                                      &host[1][step * size], 0.0));
    for (std::size_t j = 0; j < size; ++j)
      row[j] += static_cast<float>(d * host[1][step * size + j]);
    outputs.push_back(std::inner_product(row.begin(), row.end(), &host[0][step * size], 0.0) /
                      std::sqrt(size));
  }
  const Kernel baseline = client().compile(Source::file(shipped("recurrence/delta_net.cu")),
                                           "baseline", device().target());
  const CheckReport report =
      device().check(baseline.bind({{size, heads}, size},
                                   struct_of(y, state, nullptr, q, k, v, g, beta, 3, int{heads})),
                     {device().expect(y, [&](std::size_t i) { return outputs[i]; }, {0, 1e-6}),
                      device().expect(state, [&](std::size_t i) { return rows[i]; }, {0, 1e-6})});
  EXPECT_EQ(report.message(), "");
}

TEST_P(ShippedKernels, OperatorsPassTheirProbes) {
  const Json results = sweep(shipped("operators/smoke_host.toml"));
  EXPECT_THAT(column(results, "status"), AllOf(SizeIs(15), Each("ok")));
  for (const Json& evidence : column<Json>(results, "evidence"))
    EXPECT_THAT(evidence.at("probes"), ::testing::Contains("shapes"));
}

TEST_P(ShippedKernels, SmokePassesAndReportsInEveryForm) {
  const Finished smoke =
      kjit({"smoke", "--backend", std::string(to_string(GetParam())), "--json", "-"});
  EXPECT_EQ(smoke.status, 0) << smoke.err;
  EXPECT_THAT(smoke.err,
              ::testing::ContainsRegex("\nSUMMARY: status=pass( [a-z0-9_]+=[^ =]+)+\n$"));
  EXPECT_THAT(read_file(path("kjit-smoke.md")),
              AllOf(HasSubstr("| sheaf_overlap |"), HasSubstr("## Estimate")));
  const Json findings = Json::parse(smoke.out);
  ASSERT_EQ(findings["operators"].size(), 15U);
  for (const Json& result : findings["operators"]) EXPECT_GT(result["cpu_time_us"], 0) << result;
  EXPECT_GT(findings["timer"]["readings"][2]["measured_us"], 490);
  EXPECT_EQ(findings["copies"][0]["bytes"], 64 << 20);
  EXPECT_GT(findings["copies"][1]["bytes"], findings["device"]["cache_bytes"]);
  EXPECT_NEAR(findings["estimate"]["parameters"].get<double>(), 0.7e9, 0.01e9);
  EXPECT_THAT(client().measurements({}), ::testing::IsEmpty());  // its winners have no evidence
}

TEST_P(ShippedKernels, SmokeFailsOnAWrongOperatorOrTimeAndGivesNoEstimate) {
  copy_with("operators/softmax.cu", "gradient[i] - mean", "gradient[i]");
  write("kernel_sources/operators/spin.cu", "__global__ void spin(long long) {}");
  make_directories(path("share/kjit"));
  std::filesystem::rename(path("kernel_sources"), path("share/kjit/kernel_sources"));
  make_directories(path("bin"));
  std::filesystem::copy(built_file("kjit"), path("bin/kjit"));
  client();
  const Output smoke = run_and_capture(
      {{path("bin/kjit"), "smoke", "--backend", std::string(to_string(GetParam()))}});
  EXPECT_EQ(WEXITSTATUS(smoke.status), 1);
  EXPECT_THAT(smoke.text, AllOf(HasSubstr("FAIL: wrong"), HasSubstr("softmax_backward: dlogits: "),
                                HasSubstr("status=fail"), HasSubstr("estimated_step_ms=none")));
  EXPECT_THAT(smoke.text, AllOf(HasSubstr("FAIL: too short"), HasSubstr("timer=fail")));
}

KJIT_FOR_EACH_DEVICE(ShippedKernels);

class ShippedSweeps : public Sandbox {
 protected:
  std::vector<Json> compile(const std::string& name, const std::string& arch,
                            const std::vector<std::string>& settings = {}) const {
    std::vector<std::string> arguments{
        "sweep", shipped(name), "--compile-only", "--arch", arch, "--json", "-"};
    for (const std::string& setting : settings)
      arguments.insert(arguments.end(), {"--set", setting});
    const Finished finished = kjit(arguments);
    EXPECT_EQ(finished.status, 0) << finished.err;
    std::vector<Json> results;
    const Json json = Json::parse(finished.out);
    for (const Json& problem : json["problems"])
      results.insert(results.end(), problem["results"].begin(), problem["results"].end());
    std::erase_if(results, [&](const Json& result) {
      return arch.starts_with("sm_") && result["kernel"].get<std::string>().starts_with("amd_");
    });
    for (const Json& result : results)
      EXPECT_EQ(result["status"], "compiled") << name << " for " << arch << ": " << result;
    return results;
  }
};

TEST_F(ShippedSweeps, EveryOperatorCompilesForTheFourAmdTargets) {
  require_compiler(Backend::hip);
  if (IsSkipped()) return;
  for (const char* arch : {"gfx90a", "gfx942", "gfx1101", "gfx1201"})
    EXPECT_EQ(compile("operators/smoke.toml", arch).size(), 15U);
}

TEST_F(ShippedSweeps, QuantisedGemmsCompileForAmdWithAndWithoutWmma) {
  require_compiler(Backend::hip);
  if (IsSkipped()) return;
  for (const char* arch : {"gfx942", "gfx1201"})
    EXPECT_EQ(
        compile("quantized/edges.toml", arch, {"M=5", "N=37", "K=400", "BITS=3", "DWN=2"}).size(),
        3U);
}

TEST_F(ShippedSweeps, AllCompileForNvidia) {
  require_compiler(Backend::cuda);
  if (IsSkipped()) return;
  for (const char* name : {"int4", "baselines", "formats", "prefill"})
    compile(fmt::format("quantized/{}.toml", name), "sm_90a",
            {"M=16", "DWN=4", "KS=2", "DEPTH=128", "STAGES=4", "CLUSTER=true"});
  compile("quantized/int4.toml", "sm_90a", {"M=128", "ROWS=128", "DWN=12", "KS=1", "DEPTH=128"});
  compile("quantized/edges.toml", "sm_89", {"M=5", "DWN=2"});
  for (const char* arch : {"sm_89", "sm_90a"})
    compile("quantized/edges.toml", arch, {"M=150", "N=16", "K=16", "BITS=2", "DWN=2"});
  for (const char* arch : {"sm_80", "sm_90a"})
    compile("quantized/linear.toml", arch, {"DWN=8", "KS=1", "DEPTH=128", "ZEROS=true"});
  compile("gemm/ladder.toml", "sm_90a", {"SIZE=128", "hopper.BM=128", "hopper.BN=256", "BOXES=2"});
  EXPECT_EQ(compile("gemm/training_shapes.toml", "sm_90a", {"BM=128", "BN=256", "BOXES=2"}).size(),
            6U * 3);
  compile("operators/streaming.toml", "sm_90a");
  compile("recurrence/delta_net.toml", "sm_90a");  // whose `require` would prune the warp kernel
}

TEST_F(ShippedSweeps, SmokeNamesTheCauseOfBadInput) {
  const std::string model = replace_all(read_file(shipped("operators/moe.toml")),
                                        "active_experts = 2", "active_experts = 5");
  EXPECT_THAT(kjit({"smoke", "--model", write("m.toml", model)}).err,
              HasSubstr("there are not so many experts"));
  set_environment("KJIT_HIP_PATH", path("nowhere"));
  const Finished smoke = kjit({"smoke", "--backend", "hip"});
  EXPECT_EQ(smoke.status, 2);
  EXPECT_THAT(smoke.err, AllOf(HasSubstr(path("nowhere")), HasSubstr("rocminfo")));
}

}  // namespace
}  // namespace kjit::test
