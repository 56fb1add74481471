#include <fmt/core.h>

#include <kjit/sweep.hpp>

#include <thread>

#include "base/files.hpp"
#include "tests/support/sandbox.hpp"

namespace kjit::test {
namespace {

// Only through <kjit/sweep.hpp>.
class SweepApi : public Sandbox {
 protected:
  static sweep::Sweep order(sweep::SweepOptions options = {}) {
    options.backend = Backend::host;
    options.cache = CacheMode::warm;
    return sweep::Sweep::file(project_file("tests/cases/order.toml"), options);
  }
};

struct Recorder : sweep::Observer {
  void progress(sweep::Stage stage, std::size_t finished, std::size_t total) override {
    events.push_back(fmt::format("{} {}/{}", to_string(stage), finished, total));
  }
  void problem_finished(const sweep::ProblemResult& problem) override {
    events.push_back(describe(problem.values));
    after_problem();
  }

  std::vector<std::string> events;
  std::function<void()> after_problem = [] {};
};

TEST_F(SweepApi, RunsAFileAndGivesTypedResults) {
  Recorder recorder;
  const sweep::SweepResult results = order({.overrides = {"BLOCK=64"}}).run({&recorder});
  ASSERT_TRUE(results.succeeded());
  const sweep::ProblemResult& problem = results.problems.at(1);
  const sweep::Result& best = problem.results.at(problem.best.value());
  EXPECT_EQ(sweep::find_value(problem.values, "n")->integer(), 4096);
  EXPECT_TRUE(sweep::find_value(best.params, "TREE")->truth());
  EXPECT_TRUE(best.checked);
  EXPECT_EQ(problem.results.at(1).status, sweep::Status::wrong);
  EXPECT_THAT(recorder.events,
              ElementsAre("checking 0/4", "checking 1/4", "confirming 2/4", "n=1000",
                          "checking 2/4", "checking 3/4", "confirming 4/4", "n=4096"));
  EXPECT_EQ(sweep::load_run(client(), sweep::list_runs(client()).at(0).id).problems.at(1).best,
            problem.best);
}

TEST_F(SweepApi, TextFindsItsSourcesBesideThePathThatItIsGiven) {
  const std::string text = read_file(project_file("tests/cases/order.toml"));
  const sweep::Sweep job = sweep::Sweep::text(text, project_file("tests/cases/unsaved.toml"),
                                              {.backend = Backend::host, .compile_only = true});
  EXPECT_THAT(job.dimensions(), ElementsAre("n"));
  EXPECT_EQ(job.dry_run().at(0).kernels.at(0).left.value, 4);
  EXPECT_EQ(job.run().problems.at(0).results.at(0).status, sweep::Status::compiled);
  EXPECT_THAT(error_of([&] { sweep::Sweep::text(text).run(); }).what(),
              HasSubstr("sweep.toml:15:10: cannot find 'order.cu'"));
}

TEST_F(SweepApi, BadOptionsAreNamed) {
  EXPECT_THROW(order({.overrides = {"BLOK=1"}}), sweep::FileError);
  EXPECT_THAT(error_of([] { order({.timeout_seconds = -1}); }).what(),
              HasSubstr("timeout_seconds: expected"));
  EXPECT_THAT(error_of([] {
                order().run({.shard = sweep::Shard{2, 2}});
              }).what(),
              HasSubstr("no shard 2 of 2"));
}

TEST_F(SweepApi, ACancelledRunStoresNoWinnerAndResumes) {
  sweep::Cancellation cancellation;
  Recorder recorder;
  recorder.after_problem = [&] { cancellation.request(); };
  EXPECT_EQ(error_of([&] {
              order().run({&recorder, &cancellation});
            }).code(),
            ErrorCode::cancelled);
  EXPECT_EQ(recorder.events.back(), "n=1000");
  EXPECT_THAT(client().measurements({.status = "kjit:best"}), IsEmpty());

  const sweep::SweepResult results = order().run({.resume = true});
  for (const sweep::Result& result : results.problems.at(0).results) EXPECT_TRUE(result.resumed);
  for (const sweep::Result& result : results.problems.at(1).results) EXPECT_FALSE(result.resumed);
}

TEST_F(SweepApi, CancellingEndsTheWaitForACompilerThatNeverFinishes) {
  set_environment("KJIT_CXX",
                  write("c++", fmt::format("#!/bin/sh\ncase \"$*\" in *-shared*) touch {}; exec "
                                           "sleep 1000 ;; esac\nexec c++ \"$@\"\n",
                                           path("started"))));
  sweep::Cancellation cancellation;
  const std::jthread canceller([&] {
    EXPECT_TRUE(eventually([&] { return is_file(path("started")); }));
    cancellation.request();
  });
  EXPECT_EQ(
      error_of([&] { order({.compile_only = true}).run({.cancellation = &cancellation}); }).code(),
      ErrorCode::cancelled);
  EXPECT_TRUE(eventually([&] { return client().status().queued_compiles == 0; }));
}

}  // namespace

}  // namespace kjit::test
