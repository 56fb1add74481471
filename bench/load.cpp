// The daemon under a large sweep: bench_load [latency] [scale] [remote]
// It uses the default device, and works in a temporary KJIT_HOME. `remote` runs only by name, and
// needs KJIT_REMOTE_CACHE to name an empty Redis.
#include <fmt/core.h>

#include <csignal>
#include <set>
#include <thread>

#include "base/process.hpp"
#include "bench/home.hpp"
#include "bench/stopwatch.hpp"

namespace kjit::bench {
namespace {

using namespace std::chrono_literals;

const Target hopper{Backend::cuda, "sm_90a"};

pid_t start_sweep(const char* file, std::vector<std::string> options) {
  options.insert(options.begin(), {parent_path(own_executable()) + "/kjit", "sweep",
                                   fmt::format("{}/{}", KJIT_SOURCE_DIR, file)});
  return spawn({options});
}

// Times cache hits while a sweep runs, for ten seconds or until the sweep ends.
void hits_during(const char* what, const char* file, const std::vector<std::string>& options) {
  const Home home;
  Client client = home.connect();
  const Source source = Source::text("__global__ void k(int* y) { *y = 1; }");
  // Without a pause, the many quick hits would hide a delayed one from the 99th percentile.
  const auto hit_after = [&](std::chrono::microseconds pause) {
    std::this_thread::sleep_for(pause);
    return microseconds([&] { client.compile(source, "k", hopper).info(); });
  };
  const auto take_turn = [&](std::vector<double>& paced, std::vector<double>& in_a_row) {
    for (int i = 0; i < 50; ++i) paced.push_back(hit_after(1ms));
    for (int i = 0; i < 200; ++i) in_a_row.push_back(hit_after(0ms));
  };
  std::array<std::vector<double>, 2> idle;
  std::array<std::vector<double>, 2> busy;
  for (int turn = 0; turn < 30; ++turn) take_turn(idle[0], idle[1]);

  const pid_t sweep = start_sweep(file, options);
  const auto deadline = std::chrono::steady_clock::now() + 10s;
  int status = 0;
  while (::waitpid(sweep, &status, WNOHANG) == 0) {
    take_turn(busy[0], busy[1]);
    if (std::chrono::steady_clock::now() > deadline) ::kill(sweep, SIGKILL);
  }
  if (WIFEXITED(status) && status != 0) throw Error(ErrorCode::internal, "the sweep failed");
  client.stop_daemon();
  for (const int i : {0, 1}) {
    const double worst = quantile(busy[i], 0.99);
    print_ratio(fmt::format("{}{}: p99 / idle", what, i == 0 ? ", paced" : ", in a row").c_str(),
                worst / median(idle[i]), "<= 10", worst, median(idle[i]), "us");
  }
}

void scale(const char* what, const char* name, int count, std::vector<std::string> options) {
  options.insert(options.end(), {"--set", ""});
  const auto sweep = [&](int size) {
    const Home home;
    Client client = home.connect();
    options.back() = fmt::format("{}=range({})", name, size);
    if (wait_for_exit(start_sweep("bench/kernels/many.toml", options)) != 0)
      throw Error(ErrorCode::internal, "the sweep failed");
    client.stop_daemon();
  };
  const auto [small, large] = interleaved_medians(
      1, 1, [&] { sweep(count); }, [&] { sweep(10 * count); });
  print_ratio(fmt::format("{} / {} {}", 10 * count, count, what).c_str(), large / small,
              "<= about 10", large / 1e6, small / 1e6, "s");
}

// Each sweep has an empty cache and a new daemon, whose start is in its time.
void remote_hits(const std::vector<std::string>& options) {
  const auto sweep = [&] {
    const Home home;
    std::optional<Client> client;
    const double time = microseconds([&] {
      client = home.connect();
      if (wait_for_exit(start_sweep("tests/cases/gemv.toml", options)) != 0)
        throw Error(ErrorCode::internal, "the sweep failed");
    });
    std::printf("compiled %s\n", std::to_string(client.value().status().compiled).c_str());
    client.value().stop_daemon();
    return time;
  };
  const double cold = sweep();
  const double warm = median(std::vector{sweep(), sweep(), sweep()});
  print_ratio("gemv.toml cold / from Redis", cold / warm, ">= 20", cold / 1e6, warm / 1e6, "s");
}

}  // namespace
}  // namespace kjit::bench

int main(int argc, char** argv) try {
  using namespace kjit::bench;
  const std::set<std::string> chosen(argv + 1, argv + argc);
  const std::vector<std::string> compile_only{"--compile-only", "--arch", "sm_90a"};
  if (chosen.empty() || chosen.contains("latency")) {
    hits_during("beside gemv.toml", "tests/cases/gemv.toml", {});
    hits_during("beside compiles", "bench/kernels/many.toml",
                {"--compile-only", "--arch", "sm_90a", "--set", "VARIANT=range(20000)"});
  }
  if (chosen.empty() || chosen.contains("scale")) {
    scale("launches of one binary", "ARGUMENT", 500, {"--cache", "warm"});
    scale("binaries", "VARIANT", 500, compile_only);
  }
  if (chosen.contains("remote")) remote_hits(compile_only);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
