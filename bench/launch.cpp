// Measures kjit's overhead on a launch, and whether an arm's position in the order changes its
// time. It needs an NVIDIA GPU.
#include <cuda.h>
#include <dlfcn.h>

#include <algorithm>
#include <kjit/kjit.hpp>

#include "bench/plain_nvrtc.hpp"
#include "bench/stopwatch.hpp"

namespace kjit::bench {
namespace {

// The driver, called straight from this process.
class Direct {
 public:
  Direct(const std::string& text, const std::string& arch) {
    CUcontext context = nullptr;
    CUmodule module = nullptr;
    check(find<decltype(cuInit)>("cuInit")(0));
    check(find<decltype(cuDevicePrimaryCtxRetain)>("cuDevicePrimaryCtxRetain")(&context, 0));
    check(find<decltype(cuCtxSetCurrent)>("cuCtxSetCurrent")(context));
    check(find<decltype(cuStreamCreate)>("cuStreamCreate")(&stream_, CU_STREAM_NON_BLOCKING));
    check(find<decltype(cuModuleLoadData)>("cuModuleLoadData")(
        &module, compile_plainly(text, "k", arch).data()));
    check(find<decltype(cuModuleGetFunction)>("cuModuleGetFunction")(&function_, module, "k"));
  }

  void enqueue() const {
    void* y = nullptr;
    int n = 0;
    std::array<void*, 2> arguments{&y, &n};
    check(launch_(function_, 1, 1, 1, 32, 1, 1, 0, stream_, arguments.data(), nullptr));
  }

  void synchronize() const { check(synchronize_(stream_)); }

 private:
  template <class Function>
  static Function* find(const char* name) {
    return reinterpret_cast<Function*>(::dlsym(::dlopen("libcuda.so.1", RTLD_NOW), name));
  }

  static void check(CUresult status) {
    if (status != CUDA_SUCCESS)
      throw Error(ErrorCode::launch_error, "CUDA error " + std::to_string(status));
  }

  decltype(&cuLaunchKernel) launch_ = find<decltype(cuLaunchKernel)>("cuLaunchKernel");
  decltype(&cuStreamSynchronize) synchronize_ =
      find<decltype(cuStreamSynchronize)>("cuStreamSynchronize");
  CUstream stream_ = nullptr;
  CUfunction function_ = nullptr;
};

void launch_costs(Client& client, Device& device, const Echo& echo) {
  const std::string text = "extern \"C\" __global__ void k(int* y, int n) { if (n) *y = n; }";
  const Launch launch = client.compile(Source::text(text), "k", device.target())
                            .bind({1, 32}, device.output<int>(1), 0);
  const Direct direct(text, device.info().arch);

  const auto [remote, local, bare] = interleaved_medians(
      20, 1000, [&] { device.launch(launch); },
      [&] {
        direct.enqueue();
        direct.synchronize();
      },
      [&] { echo.round_trip(); });
  print_ratio("launch and wait / (direct + round trip)", remote / (local + bare), "<= 1.3", remote,
              local + bare, "us");

  constexpr int burst = 20'000;
  const auto [piped, plain] = interleaved_medians(
      9, 1,
      [&] {
        for (int i = 0; i < burst; ++i) device.enqueue(launch);
        device.synchronize();
      },
      [&] {
        for (int i = 0; i < burst; ++i) direct.enqueue();
        direct.synchronize();
      });
  print_ratio("pipelined rate / direct rate", plain / piped, ">= 0.8", burst / piped, burst / plain,
              "a microsecond");
}

double range_in_percent(const std::vector<double>& times) {
  const auto [least, most] = std::minmax_element(times.begin(), times.end());
  return 100 * (*most / *least - 1);
}

// Times four identical arms. Four arms of another kernel are mixed in, so that the preceding arm
// varies too.
void place_in_order(Client& client, Device& device) {
  const Source source = Source::file(KJIT_SOURCE_DIR "/kernel_sources/bandwidth/read.cu");
  constexpr long long words = 21'000'000 / 16;
  const auto data = device.buffer<unsigned>(4 * words, bits());
  const auto folded = device.output<unsigned>(528 * 256);
  std::vector<Launch> arms;
  for (const int loads : {8, 1, 8, 1, 8, 1, 8, 1}) {
    const Kernel kernel = client.compile(source, "read_all", template_args(loads), device.target());
    arms.push_back(kernel.bind({528, 256}, folded, data, words));
  }
  const std::vector<Timing> timings =
      device.time(arms, {.rounds = 400, .budget = std::chrono::minutes(1)});
  std::vector<double> by_list;
  std::vector<std::vector<double>> samples(arms.size());
  for (std::size_t arm = 0; arm < arms.size(); arm += 2) {
    by_list.push_back(timings[arm].median_us);
    for (std::size_t round = 0; round < timings[arm].places.size(); ++round) {
      samples[timings[arm].places[round]].push_back(timings[arm].samples_us[round]);
    }
  }
  std::vector<double> by_round(samples.size());
  std::transform(samples.begin(), samples.end(), by_round.begin(), median);
  print_ratio("percent range by place in the list", range_in_percent(by_list), "< 0.5",
              by_list.front(), by_list.back(), "us, first and last");
  print_ratio("percent range by place in the round", range_in_percent(by_round), "< 0.5",
              by_round.front(), by_round.back(), "us, first and last");
}

}  // namespace
}  // namespace kjit::bench

int main() try {
  const kjit::bench::Echo echo;  // before the driver starts, which a fork would not survive
  kjit::Client client;
  kjit::Device device = client.open_device(kjit::Backend::cuda);
  std::printf("%s\n", device.info().name.c_str());
  kjit::bench::place_in_order(client, device);
  kjit::bench::launch_costs(client, device, echo);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
