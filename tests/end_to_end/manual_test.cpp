#include <fmt/core.h>

#include <filesystem>

#include "base/process.hpp"
#include "tests/support/sweeping.hpp"

namespace kjit::test {
namespace {

std::string page(const std::string& name) { return read_file(project_file("docs/" + name)); }

// A program of examples/, without its opening comment, as the manual shows it.
std::string example_text(const std::string& name) {
  const std::string text = read_file(project_file("examples/" + name));
  return text.substr(text.find('#'));
}

class Manual : public Sweeping {
 protected:
  // Runs each `sh` block of the text, and saves any other block under the name above it.
  std::string follow(const std::string& text) {
    set_environment("PATH", fmt::format("{}:{}", parent_path(built_file("kjit")),
                                        environment_variable("PATH")));
    if (GetParam() == Backend::host) set_environment("CUDA_VISIBLE_DEVICES", "-1");
    std::string output;
    for (std::size_t open = 0; (open = text.find("\n```", open)) != std::string::npos;) {
      const std::size_t start = text.find('\n', open + 1) + 1;
      const std::size_t close = text.find("\n```", start);
      const std::string block = text.substr(start, close + 1 - start);
      if (text.substr(open, start - open) == "\n```sh\n") {
        const Output run = run_and_capture({{find_program("bash"), "-e", "-c", adapted(block)}});
        EXPECT_EQ(run.status, 0) << block << run.text;
        output += run.text;
      } else {
        const std::size_t name = text.rfind("\n`", open - 1) + 2;
        write(text.substr(name, text.find('`', name) - name), block);
      }
      open = close + 1;
    }
    return output;
  }

 private:
  static std::string adapted(const std::string& commands) {
    const bool on_host = GetParam() == Backend::host;
    // pkg-config needs an installation, so the build has compiled the tutorial's program instead.
    if (commands.find("pkg-config") != std::string::npos)
      return fmt::format("ln -s '{}' main",
                         built_file(on_host ? "example_row_sums_on_host" : "example_row_sums"));
    if (!on_host) return commands;
    return replace_all(replace_all(commands, "kjit export", "kjit export --force"), "kjit bundle",
                       "kjit bundle --force");
  }
};

TEST_P(Manual, TheTutorialEndsInABundleAndItsResultsExportAsAPolicy) {
  EXPECT_THAT(
      follow(page("start/tutorial.md")),
      AllOf(HasSubstr("wrong row_sums BLOCK=64 LANES=32 LOADS=4"), HasSubstr("14 results resumed"),
            HasSubstr("\nsums[1] = 1024, sums[255] = 261120\n")));
  EXPECT_EQ(read_file(path("main.cpp")), example_text("row_sums.cpp"));

  const std::string exporting = page("guides/exporting.md");
  EXPECT_THAT(follow(exporting.substr(0, exporting.find("\n### "))), HasSubstr("\nrow_sums<"));
}

TEST_P(Manual, AKernelTunerFileRunsAndItsResultsReplay) {
  EXPECT_THAT(follow(page("guides/migrating.md")),
              AllOf(HasSubstr("  6 ok"), HasSubstr("Tried 3 of 6 configurations (random)")));
}

TEST_P(Manual, TheSweepApisProgramIsTheExampleAndPrintsAWinner) {
  EXPECT_THAT(page("reference/sweep-api.md"), HasSubstr(example_text("run_sweep.cpp")));
  if (GetParam() == Backend::host) set_environment("CUDA_VISIBLE_DEVICES", "-1");
  const Output run = run_and_capture(
      {{built_file("example_run_sweep"), case_file("order.toml"), "n=4096", "BLOCK=64"}});
  EXPECT_EQ(run.status, 0);
  EXPECT_THAT(run.text,
              AllOf(HasSubstr("checking 1/2"), HasSubstr("n=4096: TREE=true BLOCK=64, ")));
}

KJIT_FOR_EACH_DEVICE(Manual);

using Help = Sandbox;

TEST_F(Help, EveryCommandHasAnExampleAndAManPage) {
  make_directories(path("man"));
  kjit({"man-pages", "man"});
  std::size_t pages = 0;
  for (const auto& man_page : std::filesystem::directory_iterator(path("man"))) {
    std::vector<std::string> words = split(man_page.path().stem().string(), '-');
    const std::string example = "  " + join(words, " ");
    words.erase(words.begin());
    words.emplace_back("--help");
    EXPECT_THAT(kjit(words).out,
                HasSubstr("Example:\n" + (words[0] == "completions" ? "" : example)));
    EXPECT_THAT(read_file(man_page.path()), HasSubstr(".SH EXAMPLE"));
    ++pages;
  }
  EXPECT_GE(pages, 21U);
}

TEST_F(Help, BashCompletesCommandsOptionsAndChoices) {
  write("kjit.bash", kjit({"completions", "bash"}).out);
  const auto complete = [](const std::string& line) {
    return run_and_capture(
               {{find_program("bash"), "-c",
                 fmt::format(". ./kjit.bash; COMP_WORDS=({}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - "
                             "1)); _kjit; echo ${{COMPREPLY[@]}}",
                             line)}})
        .text;
  };
  EXPECT_EQ(complete("kjit s"), "smoke sweep\n");
  EXPECT_EQ(complete("kjit sweep a.toml --str"), "--strategy\n");
  EXPECT_EQ(complete("kjit sweep --strategy g"), "guided\n");
  EXPECT_EQ(complete("kjit cache prune --o"), "--older-than\n");
  EXPECT_EQ(complete("kjit daemon sta"), "start status\n");
  EXPECT_EQ(complete("kjit sweep --json ''"), "\n");
}

TEST_F(Help, ColourIsOnlyForATerminalThatWantsIt) {
  write(
      "r.json",
      R"({"format": 1, "device": {"backend": "host"}, "problems": [{"values": {}, "best": {"kernel": "k", "params": {}},
                      "results": [{"kernel": "k", "params": {}, "status": "ok", "time_us": 1}]}]})");
  set_environment("TERM", "xterm");
  const auto on_a_terminal = [&](const std::string& no_colour) {
    set_environment("NO_COLOR", no_colour);
    return run_and_capture({{find_program("script"), "-qec",
                             built_file("kjit") + " compare r.json r.json", "/dev/null"}})
        .text;
  };
  EXPECT_THAT(on_a_terminal(""), HasSubstr("\x1b[33mWarning"));
  EXPECT_THAT(kjit({"compare", "r.json", "r.json"}).out, HasSubstr("\nWarning"));
  EXPECT_THAT(on_a_terminal("1"), HasSubstr("\nWarning"));
}

}  // namespace
}  // namespace kjit::test
