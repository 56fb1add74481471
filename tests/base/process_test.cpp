#include "base/process.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <filesystem>

#include "base/fd.hpp"
#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

using ChildProcess = Sandbox;

TEST_F(ChildProcess, BothStreamsAreCapturedAndTheEndIsDescribed) {
  const Output output = run_and_capture({{"/bin/sh", "-c", "echo out; echo err >&2; exit 3"}});
  EXPECT_EQ(output.text, "out\nerr\n");
  EXPECT_EQ(describe_exit(output.status), "exited with status 3");
  EXPECT_THAT(describe_exit(run_and_capture({{"/bin/sh", "-c", "kill -9 $$"}}).status),
              HasSubstr("killed by signal 9"));
}

TEST_F(ChildProcess, GetsItsArgumentsFolderAndEnvironmentAsGiven) {
  set_environment("OURS", "leaked");
  const Output output =
      run_and_capture({.arguments = {"/bin/sh", "-c", R"(echo "$0|$OURS|$ITS|$PWD")", "a $b;"},
                       .environment = std::vector<std::string>{"ITS=1"},
                       .directory = "/"});
  EXPECT_EQ(output.text, "a $b;||1|/\n");
}

TEST_F(ChildProcess, InheritsOnlyTheDescriptorsThatAreListed) {
  const Fd listed = memory_file("listed");
  const Fd unlisted(::fcntl(listed.get(), F_DUPFD, 100));
  const std::string script = fmt::format("cat <&5; test ! -e /proc/self/fd/{}", unlisted.get());
  const Output output =
      run_and_capture({.arguments = {"/bin/sh", "-c", script}, .descriptors = {{listed.get(), 5}}});
  EXPECT_EQ(output.text, "listed");
  EXPECT_EQ(output.status, 0);
}

TEST_F(ChildProcess, OnlyAFileThatCanRunIsFoundOnThePath) {
  std::filesystem::permissions(write("first/tool", ""), std::filesystem::perms::owner_read);
  std::filesystem::permissions(write("second/tool", ""), std::filesystem::perms::owner_all);
  set_environment("PATH", fmt::format("{}:{}", path("first"), path("second")));
  EXPECT_EQ(find_program("tool"), path("second/tool"));
  EXPECT_EQ(find_program("first/tool"), "");
}

using EnvironmentNumber = Sandbox;

TEST_F(EnvironmentNumber, MustBeWholeAndInRange) {
  const auto read = [&](const char* text) {
    set_environment("KJIT_TEST_NUMBER", text);
    return number_in_environment("KJIT_TEST_NUMBER", 5, 10);
  };
  EXPECT_EQ(read(""), 5U);
  EXPECT_EQ(read("10"), 10U);
  for (const char* text : {"0", "11", "-1", "2x", "1.5", "99999999999999999999"})
    EXPECT_THAT(error_of([&] { read(text); }).what(), HasSubstr("from 1 to 10")) << text;
}

}  // namespace
}  // namespace kjit::test
