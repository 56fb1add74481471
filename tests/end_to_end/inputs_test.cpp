#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <map>
#include <random>

#include "spec/data/tensor_file.hpp"
#include "spec/expr/elements.hpp"
#include "tests/support/npy_file.hpp"
#include "tests/support/sweeping.hpp"

namespace kjit::test {
namespace {

std::string data_file(const std::string& name) {
  return project_file("tests/cases/inputs/data/" + name);
}

TEST(TensorFiles, EveryFormatGivesTheSameValues) {
  for (const char* name :
       {"fortran.npy", "e5m2.npy", "plain.npz:x", "compressed.npz", "model.safetensors:layers.0.w",
        "model.safetensors:layers.0.b", "model.safetensors:fp8"}) {
    EXPECT_THAT(spec::decode_elements(ElementType::f32,
                                      spec::read_tensor(data_file(name), ElementType::f32)),
                ElementsAre(0, 1, 2, 3, 4, 5))
        << name;
  }
  EXPECT_EQ(spec::read_tensor(data_file("e4m3.npy"), ElementType::f8e4m3),
            spec::read_tensor(data_file("fortran.npy"), ElementType::f8e4m3));
}

TEST(TensorFiles, MistakesAreNamed) {
  for (const auto& [name, message] :
       {std::pair("plain.npz", "name a tensor after a colon; it has twice, x"),
        {"model.safetensors:layers.0.W", "did you mean 'layers.0."},
        {"e4m3.npy", "its elements have 1 bytes, unlike f16"},
        {"weights.pt:w", "torch.load"},
        {"it's.pt", R"(/it'\''s.pt')"}}) {
    const std::string tensor = data_file(name);
    EXPECT_THAT(error_of([&] { spec::measure_tensor(tensor, ElementType::f16); }).what(),
                HasSubstr(message));
  }
}

class Inputs : public Sweeping {
 protected:
  // The file ends in a hole of `hole_bytes`, which takes no room.
  std::string write_safetensors(const std::string& name, const std::string& index,
                                const std::string& data, std::uint64_t hole_bytes = 0) const {
    const std::string contents =
        spec::encode_element(ElementType::u64, {std::ssize(index)}) + index + data;
    std::filesystem::resize_file(write(name, contents), contents.size() + hole_bytes);
    return path(name);
  }
};

TEST_P(Inputs, MicroscalingTypesGiveFloatsTheirValuesAndIntegersTheirBytes) {
  const std::string file =
      write_safetensors("m.safetensors",
                        R"({"w": {"dtype": "F4", "shape": [1, 4], "data_offsets": [0, 2]},
          "s": {"dtype": "F8_E8M0", "shape": [2], "data_offsets": [2, 4]}})",
                        "\x71\x2d\x7f\x7c");
  const auto values = [&](const char* name) {
    return spec::decode_elements(ElementType::bf16,
                                 spec::read_tensor(file + name, ElementType::bf16));
  };
  EXPECT_THAT(values(":w"), ElementsAre(0.5, 6, -3, 1));
  EXPECT_THAT(values(":s"), ElementsAre(1, 0.125));
  EXPECT_EQ(spec::read_tensor(file + ":w", ElementType::u16), "\x71\x2d");
  EXPECT_EQ(spec::read_tensor(file + ":s", ElementType::u8), "\x7f\x7c");
  EXPECT_THAT(spec::measure_tensor(file + ":w", ElementType::u8).shape, ElementsAre(1, 2));
}

TEST_P(Inputs, AHugeHeaderIsRefusedBeforeItIsParsed) {
  for (const auto& [piece, message] :
       {std::pair{'[', "nest at most 64 deep"}, {',', "at most 2000000 values"}}) {
    const std::string file = write_safetensors("m.safetensors", std::string(2'100'000, piece), "");
    EXPECT_THAT(error_of([&] { spec::measure_tensor(file, ElementType::u8); }).what(),
                HasSubstr(message));
  }
}

// Reading the terabyte would outlast the test's limit.
TEST_P(Inputs, OfAShardedModelOnlyTheNamedTensorIsRead) {
  constexpr std::uint64_t terabyte = std::uint64_t{1} << 40;
  const auto write_shard = [&](const std::string& small) {
    write_safetensors("model/2.safetensors",
                      fmt::format(
                          R"({{"small": {{"dtype": "I8", "shape": [2], "data_offsets": [0, 2]}},
             "huge": {{"dtype": "U8", "shape": [{}], "data_offsets": [2, {}]}}}})",
                          terabyte, terabyte + 2),
                      small, terabyte);
  };
  write(
      "model/model.safetensors.index.json",
      R"({"weight_map": {"other": "1.safetensors", "small": "2.safetensors", "huge": "2.safetensors"}})");
  write("y.npy", npy_file<std::uint8_t>("|u1", "(2,)", {7, 255}));
  write("k.cu",
        "__global__ void k(unsigned char* y, const unsigned char* x) { y[threadIdx.x] = "
        "x[threadIdx.x]; }");
  const auto file = [&](const char* tensor) {
    return write("s.toml", fmt::format(R"toml(
        buffers.x = {{ type = "u8", fill = "npy('model/model.safetensors.index.json:{}')" }}
        buffers.y = {{ type = "u8", count = 2, role = "out" }}
        reference.npy.y = "y.npy"
        kernel = {{ source = "k.cu", entry = "k", grid = 1, block = 2, args = ["y", "x"] }})toml",
                                       tensor));
  };
  write_shard("\x07\xff");
  EXPECT_THAT(column<bool>(sweep(file("small")), "checked"), ElementsAre(true));
  write_shard("\x08\xff");
  EXPECT_THAT(column(sweep(file("small"), {"--cache", "warm", "--resume"}, 1), "status"),
              ElementsAre("wrong"));
  EXPECT_THAT(kjit(command(file("smal"), {})).err, HasSubstr("did you mean 'small'"));
  EXPECT_THAT(kjit(command(file("huge"), {"--resume"})).err,
              HasSubstr("huge: it needs 1.0 TiB of memory"));
  EXPECT_THAT(kjit({"bundle", "--list", "model/2.safetensors"}).err,
              HasSubstr("is not a kjit bundle"));
  EXPECT_THAT(error_of([] { Op::load("model/2.safetensors"); }).what(),
              HasSubstr("is not a kjit bundle"));
  std::filesystem::resize_file(write("padded.kjit", "KJITBNDL"), std::uintmax_t{20} << 30);
  EXPECT_THAT(error_of([] { Op::load("padded.kjit"); }).what(),
              HasSubstr("over the limit of 1.0 GiB"));
}

TEST_P(Inputs, AT1KernelGetsItsGeometryAsMacrosAndABudgetMayBeAString) {
  write("k.cu", R"(
    static_assert(block_size_x == threads && block_size_y == 2 && block_size_z == 1);
    static_assert(grid_size_x == 256 / threads && grid_size_y == 4 && grid_size_z == 1);
    __global__ void k() { T value{}; })");
  const std::string file = write("t.json", R"({
    "ConfigurationSpace": {"TuningParameters": [{"Name": "threads", "Type": "int", "Values": "[32, 64]"},
                                                {"Name": "T", "Type": "string", "Values": "['float', 'unsigned int']"}]},
    "Search": {"Name": "random_sample", "Attributes": [{"Name": "max_fevals", "Value": "3"}]},
    "KernelSpecification": {"Language": "CUDA", "KernelName": "k", "KernelFile": "k.cu",
                            "ProblemSize": [256, 8], "LocalSize": {"X": "threads", "Y": "2"}}})");
  EXPECT_THAT(column(sweep(file), "status"), ElementsAre("ok", "ok", "ok"));
}

TEST_P(Inputs, ADamagedArchiveIsRefusedOrReadButNeverACrash) {
  std::mt19937 random(1);
  std::size_t refused = 0;
  for (const std::string name : {"plain.npz:x", "compressed.npz:x", "model.safetensors:fp8"}) {
    const std::string file = spec::TensorName(name).file;
    for (int trial = 0; trial < 300; ++trial) {
      std::string bytes = read_file(data_file(file));
      bytes[random() % bytes.size()] = static_cast<char>(random());
      if (trial % 5 == 0) bytes.resize(random() % bytes.size());
      write(file, bytes);
      try {
        EXPECT_EQ(spec::read_tensor(path(name), ElementType::f32).size(), 24);
      } catch (const Error& error) {
        refused += static_cast<std::size_t>(error.code() == ErrorCode::invalid_argument);
      }
    }
  }
  EXPECT_GT(refused, 300);
}

TEST_P(Inputs, ArchivesFillAndCheckAndATransposedShapeIsNamed) {
  write("k.cu",
        "__global__ void k(float* y, const float* x) { y[threadIdx.x] = 2 * x[threadIdx.x]; }");
  const auto file = [&](const std::string& size, const std::string& expected) {
    return write(
        "s.toml",
        fmt::format(
            "buffers.x = {{ type = 'f32', {}, fill = \"npy('{}:layers.0.w')\" }}\nbuffers.y = {{ "
            "type = 'f32', count = 6, role = 'out' }}\nreference.npy.y = '{}{}'\nkernel = {{ "
            "source = 'k.cu', entry = 'k', grid = 1, block = 6, args = ['y', 'x'] }}",
            size, data_file("model.safetensors"), data_file("plain.npz:"), expected));
  };
  for (const char* size : {"shape = [2, 3]", "shape = [1, 6]", "count = 6"})
    EXPECT_THAT(column<bool>(sweep(file(size, "twice")), "checked"), ElementsAre(true));
  EXPECT_THAT(column(sweep(file("count = 6", "x"), {"--cache", "warm", "--resume"}, 1), "status"),
              ElementsAre("wrong"));
  EXPECT_THAT(kjit(command(file("shape = [3, 2]", "twice"), {})).err,
              HasSubstr("has the shape [2, 3], but x has [3, 2]"));
}

TEST_P(Inputs, AT1FileGeneratesItsInputsAndItsReference) {
  write("k.cu", read_file(case_file("inputs/t1-generator/k.cu")));
  Json t1 = Json::parse(read_file(case_file("inputs/t1-generator/t.json")));
  const auto with_reference = [&](const char* values, double threshold) {
    t1["KernelSpecification"]["ReferenceArguments"] = {
        {{"Name", "r"},
         {"TargetName", "p"},
         {"FillType", "Generator"},
         {"DataSource", values},
         {"ValidationMethod", "SideBySideComparison"},
         {"ValidationThreshold", threshold}}};
    return write("t.json", t1.dump());
  };
  EXPECT_THAT(column<bool>(sweep(with_reference("0.5 * i + 1", 0)), "checked"),
              ElementsAre(true, true));
  EXPECT_THAT(
      column(sweep(with_reference("0.5 * i + 1.1", 0.01), {"--cache", "warm", "--resume"}, 1),
             "status"),
      ElementsAre("wrong", "wrong"));
  EXPECT_THAT(column(sweep(with_reference("0.5 * i + 1.1", 0.2)), "status"),
              ElementsAre("ok", "ok"));
  EXPECT_THAT(sweep(with_reference("j", 0))["warnings"].dump(), HasSubstr("only the index i"));
}

TEST_P(Inputs, AStaleLaunchSizeStopsARunButNotAReplay) {
  Json t1 = Json::parse(read_file(case_file("inputs/t1-stale-name/t.json")));
  t1["KernelSpecification"]["Language"] = "CUDA";
  write("k.cu", "");
  EXPECT_EQ(kjit({"sweep", write("t.json", t1.dump()), "--replay",
                  case_file("inputs/t1-stale-name/t4.json")})
                .status,
            0);
  EXPECT_THAT(kjit(command("t.json", {})).err, HasSubstr("unknown name 'block_size_x'"));
}

class Searches : public Sweeping {
 protected:
  std::string small_sweep(const std::string& problems) {
    write("k.h", "");
    write("k.cu",
          "#include \"k.h\"\n__global__ void k(volatile float* y, int n) { for (int i = 0; i < n; "
          "++i) *y = 1; }");
    return write("s.toml", problems + R"*(
        buffers.y = { type = "f32", count = 1, role = "out" }
        kernel = { source = "k.cu", entry = "k", params = { A = "range(1, 30)", B = "range(1, 30)" }, grid = 1, block = 1, args = ["y", "i32(100 + A + B)"] })*");
  }
};

TEST_P(Searches, ASpaceWithDivisibilityConditionsIsSampled) {
  const std::string file = case_file("inputs/divisible-space/s.toml");
  const Json results = sweep(file, {"--cache", "warm", "--budget", "24"});
  ASSERT_EQ(column(results, "status").size(), 24);
  for (const Json& params : column<Json>(results, "params")) {
    EXPECT_EQ(params["A"].get<int>() % params["D"].get<int>(), 0);
    EXPECT_EQ(params["C"].get<int>() % params["F"].get<int>(), 0);
  }
  EXPECT_THAT(kjit(command(file, {"--dry-run"})).err, HasSubstr("In all, about "));
}

TEST_P(Searches, ResumingAFinishedGuidedSearchMeasuresNothing) {
  const std::string file = small_sweep("");
  const Json first = sweep(file, {"--cache", "warm", "--budget", "60"});
  const Json again = sweep(file, {"--cache", "warm", "--budget", "60", "--resume"});
  EXPECT_THAT(column<bool>(again, "resumed"), ::testing::Each(true));
  EXPECT_EQ(again["problems"][0]["best"], first["problems"][0]["best"]);
}

TEST_P(Searches, ProblemsThatDifferOnlyInNameReplayApart) {
  const std::string file =
      small_sweep("problem = [{ name = 'up', N = 1 }, { name = 'down', N = 1 }]");
  const Json measured = sweep(file, {"--cache", "warm", "--set", "A=1", "--set", "B=1"});
  ASSERT_EQ(kjit({"report", write("r.json", measured.dump()), "-o", "t4.json"}).status, 0);
  const Json replayed = Json::parse(
      kjit({"sweep", file, "--set", "A=1", "--set", "B=1", "--replay", "t4.json", "--json", "-"})
          .out);
  for (const std::size_t problem : {0, 1})
    EXPECT_NEAR(column<double>(replayed, "time_us", problem)[0],
                column<double>(measured, "time_us", problem)[0], 1e-9);
}

TEST_P(Searches, NoCommandReplacesAnInputAndResultsAreKept) {
  const std::string text = read_file(small_sweep(""));
  ASSERT_EQ(::link("s.toml", "alias.json"), 0);
  const std::vector<std::string> one{"sweep", "s.toml", "--cache", "warm",  "--set",
                                     "A=1",   "--set",  "B=1",     "--json"};
  const auto sweep_into = [&](const std::string& output) {
    std::vector<std::string> words = one;
    words.push_back(output);
    return kjit(words);
  };
  ASSERT_EQ(sweep_into("r.json").status, 0);
  for (const Finished& refused : {sweep_into("alias.json"), sweep_into("k.cu"), sweep_into("k.h"),
                                  kjit({"compile", "k.cu", "--entry", "k", "-o", "k.h"}),
                                  kjit({"init", "k.cu", "-o", "k.cu", "--force"}),
                                  kjit({"compare", "r.json", "r.json", "--json", "r.json"})}) {
    EXPECT_EQ(refused.status, 2);
    EXPECT_THAT(refused.err, HasSubstr("which is an input"));
    if (const std::size_t at = refused.err.find("kept in "); at != std::string::npos)
      remove_tree(std::string(trim(refused.err.substr(at + 8))));
  }
  EXPECT_EQ(read_file("s.toml"), text);
  EXPECT_EQ(read_file("k.h"), "");

  const Finished under_a_file = sweep_into("s.toml/r.json");
  EXPECT_EQ(under_a_file.out, "");
  EXPECT_THAT(under_a_file.err, HasSubstr("Not a directory"));

  const Finished full = sweep_into("/dev/full");
  EXPECT_THAT(full.out, HasSubstr("Best: k"));
  const std::string kept(trim(full.err.substr(full.err.find("kept in ") + 8)));
  EXPECT_THAT(column(Json::parse(read_file(kept)), "status"), ElementsAre("ok"));
  remove_tree(kept);
}

TEST_P(Searches, EachCommandReplacesOnlyItsOwnKindOfFile) {
  small_sweep("");
  ASSERT_EQ(kjit({"sweep", "s.toml", "--backend", "host", "--cache", "warm", "--set", "A=1",
                  "--set", "B=1", "--json", "r.json"})
                .status,
            0);
  const std::map<std::string, std::string> commands{
      {"bundle", "bundle r.json --force -o"},
      {"header", "export r.json --force -o"},
      {"page", "report r.json -o"},
      {"markdown", "report r.json --format markdown -o"},
      {"csv", "report r.json --format csv -o"},
      {"binary", "compile k.cu --backend host --entry k -D A=1 -D B=1 -o"},
      {"draft", "init k.cu --force -o"},
      {"archive", "cache export"},
      {"stats", "cache stats --json"}};
  const auto run = [&](const std::string& command, const std::string& file) {
    return kjit(split(fmt::format("{} {}", command, file), ' '));
  };
  std::map<std::string, std::string> files{{"mine.h", "#pragma once"}, {"README.md", "# Kernels"}};
  for (const auto& [file, text] : files) write(file, text);
  for (const auto& [file, command] : commands) {
    for (int time = 0; time < 2; ++time) EXPECT_EQ(run(command, file).status, 0) << command;
    files[file] = read_file(file);
  }
  for (const auto& [own, command] : commands) {
    for (const auto& [file, text] : files) {
      if (file == own) continue;
      EXPECT_THAT(run(command, file).err, HasSubstr("would replace")) << command << ' ' << file;
      EXPECT_TRUE(read_file(file) == text);
    }
  }
  for (const char* command :
       {"history --json", "history --job none --json", "history prune --older-than 9 --json",
        "compare r.json r.json --json", "devices --json", "cache list --json",
        "cache verify --json", "cache clear --json", "cache list --json", "daemon status --json",
        "compile k.cu --backend host --entry k -D A=1 -D B=1 --json", "daemon stop --json",
        "cache stats --json"})
    EXPECT_EQ(run(command, "stats").status, 0) << command;
  for (const char* command : {"report r.json --format t4 -o", "smoke -o", "history --json",
                              "emulate gfx942 true --profile"})
    EXPECT_THAT(run(command, "mine.h").err, HasSubstr("would replace mine.h")) << command;
  EXPECT_THAT(run("report r.json --format t4 -o", "r.json").err, HasSubstr("not a T4 file"));
}

TEST_P(Searches, ADryRunRunsNoProgramThatAFlagNames) {
  write("k.cu", "__global__ void k() {}");
  write("wrapper", fmt::format("#!/bin/sh\ntouch {}\nexec \"$@\"", path("ran")));
  const std::string file = write("s.toml", fmt::format(R"([[kernel]]
      source = "k.cu"
      entry = "k"
      options = ["-wrapper", "{}", "-D", "MOST=2"]
      params.A = [1, 2, 3]
      constants.most = "MOST"
      where = ["A <= most"]
      grid = 1
      block = 1)",
                                                       path("wrapper")));
  EXPECT_THAT(kjit(command(file, {"--dry-run"})).err, HasSubstr("In all, 2 "));
  EXPECT_FALSE(is_file("ran"));
  kjit(command(file, {"--compile-only"}));
  EXPECT_TRUE(is_file("ran"));
}

TEST_P(Searches, ASweepDoesNotReplaceAFileThatItNeverGotToRead) {
  small_sweep("");
  const std::string header = "#error no data is read\n";
  write("k.h", header);
  write("y.npy", "\x93NUMPY");
  for (const char* mode : {"--dry-run", "--compile-only", "--check-only", "--watch"}) {
    for (const char* file : {"k.h", "y.npy"}) {
      const Finished refused = kjit({"sweep", "s.toml", mode, "--json", file});
      EXPECT_EQ(refused.status, 2) << mode;
      EXPECT_THAT(refused.err, HasSubstr(fmt::format("would replace {}, which is not JSON", file)));
    }
  }
  EXPECT_EQ(read_file("k.h"), header);
  EXPECT_EQ(read_file("y.npy"), "\x93NUMPY");

  write("old.json", read_file(project_file("tests/releases/0.1.0/results.json")));
  write("empty", "");
  for (const char* file : {"old.json", "empty", "counts", "counts"}) {
    EXPECT_EQ(kjit({"sweep", "s.toml", "--dry-run", "--json", file}).status, 0) << file;
    EXPECT_TRUE(Json::accept(read_file(file)));
  }
}

INSTANTIATE_TEST_SUITE_P(Cpu, Inputs, ::testing::Values(Backend::host),
                         ::testing::PrintToStringParamName());
INSTANTIATE_TEST_SUITE_P(Cpu, Searches, ::testing::Values(Backend::host),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace kjit::test
