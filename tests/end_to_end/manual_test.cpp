#include <filesystem>

#include "base/process.hpp"
#include "tests/support/sweeping.hpp"

namespace kjit::test {
namespace {

// Follows a page of the manual: it runs each `sh` block, and saves any other under the name above
// it.
class Manual : public Sweeping {
 protected:
  std::string follow(const std::string& page) {
    set_environment("PATH", fmt::format("{}:{}", parent_path(built_file("kjit")),
                                        environment_variable("PATH")));
    if (GetParam() == Backend::host) set_environment("CUDA_VISIBLE_DEVICES", "-1");
    const std::string text = read_file(project_file("docs/" + page));
    std::string output;
    for (std::size_t open = 0; (open = text.find("\n```", open)) != std::string::npos;) {
      const std::size_t start = text.find('\n', open + 1) + 1;
      const std::size_t close = text.find("\n```", start);
      std::string block = text.substr(start, close + 1 - start);
      if (text.substr(open, start - open) == "\n```sh\n") {
        if (GetParam() == Backend::host)
          block = replace_all(block, "kjit export", "kjit export --force");
        const Output run = run_and_capture({{find_program("bash"), "-e", "-c", block}});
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
};

TEST_P(Manual, TheTutorialEndsInAPolicy) {
  EXPECT_THAT(follow("start/tutorial.md"),
              AllOf(HasSubstr("wrong row_sums BLOCK=64 LANES=32 LOADS=4"),
                    HasSubstr("14 results resumed"), HasSubstr("\nrow_sums<")));
}

TEST_P(Manual, AKernelTunerFileRunsAndItsResultsReplay) {
  EXPECT_THAT(follow("guides/migrating.md"),
              AllOf(HasSubstr("  6 ok"), HasSubstr("Tried 3 of 6 configurations (random)")));
}

TEST_P(Manual, TheSweepApisProgramIsTheExampleAndPrintsAWinner) {
  const std::string example = read_file(project_file("examples/run_sweep.cpp"));
  EXPECT_THAT(read_file(project_file("docs/reference/sweep-api.md")),
              HasSubstr(example.substr(example.find('#'))));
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
  for (const auto& page : std::filesystem::directory_iterator(path("man"))) {
    std::vector<std::string> words = split(page.path().stem().string(), '-');
    const std::string example = "  " + join(words, " ");
    words.erase(words.begin());
    words.emplace_back("--help");
    EXPECT_THAT(kjit(words).out,
                HasSubstr("Example:\n" + (words[0] == "completions" ? "" : example)));
    EXPECT_THAT(read_file(page.path()), HasSubstr(".SH EXAMPLE"));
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
