// Usage: example_run_sweep FILE [NAME=VALUE...]
#include <iostream>
#include <kjit/sweep.hpp>

namespace sweep = kjit::sweep;

struct Printer : sweep::Observer {
  void progress(sweep::Stage stage, std::size_t finished, std::size_t total) override {
    std::cerr << to_string(stage) << ' ' << finished << '/' << total << '\n';
  }
};

int main(int argc, char** argv) try {
  if (argc < 2) return 2;
  sweep::SweepOptions options;
  options.overrides.assign(argv + 2, argv + argc);  // as --set, such as N=4096
  const sweep::Sweep job = sweep::Sweep::file(argv[1], options);

  Printer printer;
  sweep::RunOptions run;
  run.observer = &printer;
  const sweep::SweepResult results = job.run(run);

  for (const sweep::ProblemResult& problem : results.problems) {
    if (!problem.best) continue;
    const sweep::Result& best = problem.results[*problem.best];
    std::cout << describe(problem.values) << ": " << describe(best.params) << ", "
              << best.timing->median_us << " us\n";
  }
  return results.succeeded() ? 0 : 1;
} catch (const kjit::Error& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
