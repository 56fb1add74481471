#include "base/process.hpp"
#include "base/text.hpp"
#include "tests/support/gzip.hpp"
#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

// Runs the real `kjit sweep` with 1 GiB of memory and 20 seconds of a core.
class InputLimits : public Sandbox {
 protected:
  // `pattern` for each number from 1 to `count`, which '@' stands for; '^' is the number before.
  static std::string numbered(int count, const std::string& pattern) {
    std::string text;
    for (int i = 1; i <= count; ++i)
      text += replace_all(replace_all(pattern, "@", std::to_string(i)), "^", std::to_string(i - 1));
    return text;
  }

  static std::string kernel_with(const std::string& keys) {
    return "[[kernel]]\nsource = 'k.cu'\nentry = 'k'\ngrid = 1\nblock = 1\n" + keys + "\n";
  }

  static std::string kernel_where(const std::string& condition) {
    return kernel_with(fmt::format("params = {{ N = [1, 2] }}\nwhere = \"{}\"", condition));
  }

  Output capped_sweep(const std::string& file, const std::vector<std::string>& options) {
    client();  // or the daemon would start under the caps
    write("k.cu", "__global__ void k() {}");
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    std::vector<std::string> command{"--cpu=200"};  // a sanitizer maps terabytes
#else
    std::vector<std::string> command{"--cpu=20", fmt::format("--as={}", 1 << 30)};
#endif
    command.insert(command.begin(), find_program("prlimit"));
    command.insert(command.end(), {built_file("kjit"), "sweep", write("sweep", file)});
    command.insert(command.end(), options.begin(), options.end());
    return run_and_capture({.arguments = command});
  }

  std::string refusal_of(const std::string& file,
                         const std::vector<std::string>& options = {"--backend", "host"}) {
    const Output output = capped_sweep(file, options);
    EXPECT_EQ(describe_exit(output.status), "exited with status 2");
    return output.text;
  }

  std::string dry_run_of(const std::string& file) {
    const Output output = capped_sweep(file, {"--backend", "host", "--dry-run"});
    EXPECT_EQ(describe_exit(output.status), "exited with status 0");
    return output.text;
  }
};

TEST_F(InputLimits, ASweepFileIsOnlySoLong) {
  EXPECT_THAT(refusal_of(std::string((64 << 20) + 1, ' ')), HasSubstr("over the limit of 64"));
}

TEST_F(InputLimits, AnExpressionIsOnlySoLongAndSoDeep) {
  EXPECT_THAT(refusal_of(kernel_where(numbered(100'000, "1+") + "1")),
              HasSubstr("at most 4000 characters"));
  for (const char* opening : {"(", "[", "abs(", "-", "not ", "1**", "1 if 1 else ", "N["}) {
    EXPECT_THAT(refusal_of(kernel_where(numbered(201, opening) + "1")),
                HasSubstr("may nest at most 200 deep"))
        << opening;
  }
  EXPECT_THAT(dry_run_of(kernel_where(numbered(200, "abs(") + "N" + numbered(200, ")"))),
              HasSubstr("In all, 2 configurations"));
}

TEST_F(InputLimits, NumbersAndListsAreOnlySoLarge) {
  for (const char* number : {"9 ** 9 ** 9 ** 9", "1 << 10 ** 18"})
    EXPECT_THAT(refusal_of(kernel_where(number)), HasSubstr("does not fit in 64 bits"));
  for (const char* list : {"range(10 ** 18)", "range(10 ** 6) + [1]"})
    EXPECT_THAT(refusal_of(kernel_where(list)), HasSubstr("at most 1000000 items"));
}

TEST_F(InputLimits, AnEvaluationTakesOnlySoManySteps) {
  const std::string derived =
      "derive.all0 = 'range(10 ** 6)'\n" + numbered(300, "derive.all@ = '[all^]'\n");
  for (const std::string& condition :
       {fmt::format("[{}]", numbered(200, "range(10 ** 6), ")),
        fmt::format("['{}' for i in all0]", std::string(3000, 'x')),
        std::string("[i in all0 for i in all0]"), std::string("all300")}) {
    EXPECT_THAT(refusal_of(derived + kernel_where(condition)), HasSubstr("at most 10000000 steps"));
  }
  EXPECT_THAT(
      refusal_of(derived + kernel_with(fmt::format("options = '{}'", numbered(1000, "{all0}")))),
      HasSubstr("at most 10000000 steps"));
  EXPECT_THAT(dry_run_of(kernel_where("[2 * i for i in range(10 ** 6) if i % 2 == 0]")),
              HasSubstr("In all, 2 configurations"));
}

TEST_F(InputLimits, DerivedNamesAreOnlySoLargeWrittenOut) {
  const auto chained = [](int count, const std::string& link) {
    return fmt::format("{}derive.d0 = 'N'\n{}", kernel_where(fmt::format("d{}", count)),
                       numbered(count, "derive.d@ = '" + link + "'\n"));
  };
  EXPECT_THAT(refusal_of(chained(60, "max(d^, d^)")), HasSubstr("at most 10000 terms"));
  EXPECT_THAT(refusal_of(chained(50'000, "d^")), HasSubstr("at most 1000 operations deep"));
  EXPECT_THAT(refusal_of(chained(90, "d^" + numbered(900, "+1"))),
              HasSubstr("at most 1000 operations deep"));
  EXPECT_THAT(dry_run_of(chained(998, "d^")), HasSubstr("In all, 2 configurations"));
}

TEST_F(InputLimits, ASpaceIsOnlySoLarge) {
  const auto crossing = [](int count, const std::string& values) {
    return kernel_with(numbered(count, "params.p@ = '" + values + "'\n"));
  };
  EXPECT_THAT(refusal_of(crossing(7, "range(10)")), HasSubstr("over 1000000 configurations"));
  EXPECT_THAT(refusal_of(crossing(257, "1")), HasSubstr("at most 256 names"));
  EXPECT_THAT(refusal_of(crossing(100, "range(10 ** 6)")),
              HasSubstr("at most 2000000 values in all"));
  EXPECT_THAT(refusal_of(crossing(200, "range(100)")), HasSubstr("over 1e308 combinations"));
}

TEST_F(InputLimits, ASweepIsOnlySoLarge) {
  EXPECT_THAT(refusal_of("problem = { M = 'range(1000)', N = 'range(1000)' }\n" + kernel_with("")),
              HasSubstr("at most 100000 problems"));
  EXPECT_THAT(refusal_of("problem = { M = 'range(1000)' }\n" +
                         kernel_with("params = { A = 'range(1000)', B = 'range(1000)' }")),
              HasSubstr("over 10000000 configurations in all"));
}

TEST_F(InputLimits, TomlNestsOnlySoDeep) {
  for (const std::string& file :
       {"a = " + std::string(100'000, '['), "a = " + numbered(100'000, "{a = "),
        numbered(500'000, "a.") + "a = 1", "[" + numbered(500'000, "'=,#'.") + "a]"}) {
    EXPECT_THAT(refusal_of(file), HasSubstr("TOML may nest at most 64 deep"));
  }
}

TEST_F(InputLimits, FilesAndTemplatesAreStackedOnlySoHigh) {
  write("0", "");
  for (int i = 1; i <= 40; ++i)
    write(std::to_string(i), fmt::format("include = ['{}', '{}']", i - 1, i - 1));
  EXPECT_THAT(refusal_of("include = '40'"), HasSubstr("include files at most 256 times"));
  EXPECT_THAT(
      refusal_of(numbered(5000, "template.t@.extends = 't^'\n") + kernel_with("extends = 't5000'")),
      HasSubstr("stacked at most 64 deep"));
}

TEST_F(InputLimits, JsonIsOnlySoDeepAndSoWide) {
  EXPECT_THAT(refusal_of("{\"a\": " + std::string(100'000, '[')),
              HasSubstr("JSON may nest at most 64 deep"));
  const std::string wide = write("t4", "{" + numbered(500'000, "\"@\": 0, ") + "\"results\": []}");
  EXPECT_THAT(refusal_of(kernel_with(""), {"--replay", wide}), HasSubstr("at most 10000 members"));
}

TEST_F(InputLimits, ARecordingUnpacksOnlySoFar) {
  const std::string mebibyte = gzipped(std::string(1 << 20, ' '));
  std::string packed;
  for (int i = 0; i < 8192; ++i) packed += mebibyte;
  EXPECT_THAT(refusal_of(kernel_with(""), {"--replay", write("t4.gz", packed)}),
              HasSubstr("at most 2.0 GiB once unpacked"));
}

TEST_F(InputLimits, AnArraysHeaderIsOnlySoLong) {
  write("x.npy", std::string("\x93NUMPY\x02\x00\xff\xff\xff\xff{}", 14));
  EXPECT_THAT(
      refusal_of(kernel_with("args = 'x'\nbuffers.x = { type = 'u8', fill = \"npy('x.npy')\" }")),
      HasSubstr("header may have at most 10000 bytes"));
}

}  // namespace
}  // namespace kjit::test
