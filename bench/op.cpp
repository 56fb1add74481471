// Measures what an Op costs in the caller's process. It needs an NVIDIA GPU.
//   bench_op costs INT4_BUNDLE           the time to load, plan and launch
//   bench_op picks INT4_BUNDLE M N K...  checks each shape's pick against the reference, and prints
//                                        its time with a warm cache, and its parameters
#include <cuda.h>
#include <fmt/core.h>

#include <cmath>
#include <kjit/kjit.hpp>
#include <map>
#include <random>

#include "base/files.hpp"
#include "base/text.hpp"
#include "bench/home.hpp"
#include "bench/stopwatch.hpp"

namespace kjit::bench {
namespace {

void check(CUresult status) {
  if (status != CUDA_SUCCESS)
    throw Error(ErrorCode::launch_error, fmt::format("CUDA error {}", static_cast<int>(status)));
}

CUstream open_stream() {
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  check(cuInit(0));
  check(cuDevicePrimaryCtxRetain(&context, 0));
  check(cuCtxSetCurrent(context));
  check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  return stream;
}

CUdeviceptr allocate(std::size_t bytes) {
  CUdeviceptr address = 0;
  check(cuMemAlloc(&address, bytes));
  return address;
}

// Random bits, with the exponents of the floating-point types kept small.
std::map<std::string, CUdeviceptr> random_buffers(const Call& call) {
  const std::map<ElementType, std::pair<std::uint32_t, std::uint32_t>> keep_and_set{
      {ElementType::f8e4m3, {0x87878787, 0x30303030}},
      {ElementType::f16, {0x03ff03ff, 0x30003000}},
      {ElementType::f32, {0x007fffff, 0x3c000000}}};
  std::mt19937 random;
  std::map<std::string, CUdeviceptr> addresses;
  for (const BufferInfo& buffer : call.buffers()) {
    if (buffer.role == BufferRole::scratch) continue;
    const auto [keep, set] =
        keep_and_set.contains(buffer.type) ? keep_and_set.at(buffer.type) : std::pair(~0U, 0U);
    std::vector<std::uint32_t> words(buffer.size_bytes / 4 + 1);
    for (std::uint32_t& word : words) word = (static_cast<std::uint32_t>(random()) & keep) | set;
    check(cuMemcpyHtoD(addresses[buffer.name] = allocate(buffer.size_bytes), words.data(),
                       buffer.size_bytes));
  }
  check(cuCtxSynchronize());
  return addresses;
}

// Microseconds of host time for one launch, over batches that do not fill the driver's queue.
template <class... Launches>
auto host_times(CUstream stream, Launches... launches) {
  constexpr int batch = 200;
  const auto time_batch = [&](const auto& launch) {
    check(cuStreamSynchronize(stream));
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < batch; ++i) launch(i);
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
               .count() /
           batch;
  };
  std::array<std::vector<double>, sizeof...(Launches)> samples;
  for (int round = 0; round < 300; ++round) {
    std::size_t which = 0;
    (samples[which++].push_back(time_batch(launches)), ...);
  }
  std::array<double, sizeof...(Launches)> medians{};
  std::ranges::transform(samples, medians.begin(), [](auto& times) { return median(times); });
  return medians;
}

void launch_against_the_driver(CUstream stream) {
  const Home home;
  ::setenv("KJIT_HOME", home.folder().c_str(), 1);
  const std::string source = home.folder() + "/k.cu";
  write_file(source,
             "extern \"C\" __global__ void k(float* y, const float* w, const float* x, int n) { *y "
             "= *w * *x * n; }");
  write_file(home.folder() + "/k.toml", R"*(
    problem = { N = 4 }
    buffers = { y = { type = "f32", count = 1, role = "out" }, w = { type = "f32", count = "N" }, x = { type = "f32", count = "N" } }
    kernel = { source = "k.cu", entry = "k", grid = 1, block = 1, args = ["y", "w", "x", "i32(N)"] })*");
  Client client;
  const Call call = Client::op(home.folder() + "/k.toml").plan({{"N", 4}});
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  check(cuModuleLoadData(&module, client
                                      .compile(Source::file(source), "k",
                                               {Backend::cuda, client.devices().devices.at(0).arch})
                                      .binary()
                                      .data()));
  check(cuModuleGetFunction(&function, module, "k"));
  client.stop_daemon();

  CUdeviceptr y = allocate(2048);
  int n = 4;
  std::array<void*, 4> arguments{&y, &y, &y, &n};
  const CUlaunchConfig config{1, 1, 1, 1, 1, 1, 0, stream, nullptr, 0};
  const auto [bare, planned] = host_times(
      stream,
      [&](int /*i*/) { check(cuLaunchKernelEx(&config, function, arguments.data(), nullptr)); },
      [&](int i) {
        const CUdeviceptr moving = y + 256ULL * (i % 2);
        call.launch({{"y", moving}, {"w", moving + 512}, {"x", moving + 1024}}, stream);
      });
  std::printf("Call::launch - cuLaunchKernelEx: %.3f us (target <= 0.5), from %.3f and %.3f us\n",
              planned - bare, planned, bare);
}

void costs(const std::string& bundle) {
  CUstream stream = open_stream();
  const CUdeviceptr memory = allocate(256 << 20);
  const auto start = std::chrono::steady_clock::now();
  const Op op = Op::load(bundle);
  const Call call = op.plan({{"M", 24}, {"N", 5120}, {"K", 5120}});
  const Prepared weights = call.adopt(call.layout(), {{"packed", memory}});
  const auto launch = [&](int i) {
    call.launch(weights,
                {{"C", memory + (64 << 20)},
                 {"A", memory + (128 << 20) + 256ULL * (i % 2)},
                 {"row_scales", memory}},
                stream);
  };
  launch(0);
  std::printf(
      "Op::load to the first launch: %.1f ms (target < 20)\n",
      std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());

  const auto plan_many = [&] {
    for (int i = 0; i < 1000; ++i) op.plan({{"M", 1 + i % 256}, {"N", 5120}, {"K", 5120}});
  };
  plan_many();
  std::printf("Planning a shape seen before: %.3f us (target <= 0.3)\n",
              interleaved_medians(1, 50, plan_many)[0] / 1000);
  const auto [still, moving] = host_times(
      stream, [&](int /*i*/) { launch(0); }, launch);
  std::printf("The int4 GEMM's launch: %.3f us, or %.3f us if its tensor map changes\n", still,
              moving);
  launch_against_the_driver(stream);
}

template <class Queue>
CUgraphExec capture(CUstream stream, int count, const Queue& queue) {
  CUgraph graph = nullptr;
  CUgraphExec instance = nullptr;
  check(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  for (int i = 0; i < count; ++i) queue();
  check(cuStreamEndCapture(stream, &graph));
  check(cuGraphInstantiate(&instance, graph, 0));
  return instance;
}

// Microseconds on the GPU. The first replay keeps it busy while the timed one is submitted.
double replay_time(CUgraphExec graph, CUstream stream) {
  std::array<CUevent, 2> events{};
  for (CUevent& event : events) check(cuEventCreate(&event, CU_EVENT_DEFAULT));
  std::vector<double> samples;
  for (int round = 0; round < 21; ++round) {
    for (CUevent event : events) {
      check(cuGraphLaunch(graph, stream));
      check(cuEventRecord(event, stream));
    }
    check(cuStreamSynchronize(stream));
    float ms = 0;
    check(cuEventElapsedTime(&ms, events[0], events[1]));
    samples.push_back(1e3 * ms);
  }
  return median(samples);
}

// The launch is replayed from a graph that is captured on a new stream, to test that too.
void check_pick(const Op& op, const LoadedKernel& reference, int m, int n, int k) {
  const Call call = op.plan({{"M", m}, {"N", n}, {"K", k}});
  auto at = random_buffers(call);
  CUstream stream = open_stream();
  const Prepared weights = call.prepare(
      {{"codes", at["codes"]}, {"scales", at["scales"]}, {"packed", at["packed"]}}, stream);
  constexpr int launches = 100;
  CUgraphExec graph = capture(stream, launches, [&] {
    call.launch(weights, {{"C", at["C"]}, {"A", at["A"]}, {"row_scales", at["row_scales"]}},
                stream);
  });
  std::printf("%.3f ", replay_time(graph, stream) / launches);
  std::array<std::vector<bf16>, 2> outputs;
  for (std::vector<bf16>& output : outputs) {
    if (&output != outputs.data()) {
      reference.launch({{n, m}, 32}, stream, at["C"], at["A"], at["row_scales"], at["codes"],
                       at["scales"], n, k);
    }
    check(cuStreamSynchronize(stream));
    output.resize(std::size_t{1} * m * n);
    check(cuMemcpyDtoH(output.data(), at["C"], 2 * output.size()));
  }
  for (const auto& [name, address] : at) check(cuMemFree(address));
  const auto is_close = [](bf16 actual, bf16 expected) {
    return std::abs(float(actual) - float(expected)) <= 5e-3 + 8e-3 * std::abs(float(expected));
  };
  if (!std::ranges::equal(outputs[0], outputs[1], is_close))
    throw Error(ErrorCode::internal, fmt::format("wrong at M={} N={} K={}", m, n, k));
  std::puts(join(call.params(), " ", [](const NamedValue& param) {
              return param.name + "=" + param.value;
            }).c_str());
}

void picks(const std::vector<std::string>& arguments) {
  open_stream();
  Client client;
  const LoadedKernel reference(
      client.compile(Source::file(KJIT_SOURCE_DIR "/kernel_sources/quantized/reference.cu"),
                     "reference<Int4>", {Backend::cuda, client.devices().devices.at(0).arch}));
  client.stop_daemon();
  const Op op = Op::load(arguments.at(1));
  for (std::size_t i = 2; i + 2 < arguments.size(); i += 3)
    check_pick(op, reference, std::stoi(arguments[i]), std::stoi(arguments[i + 1]),
               std::stoi(arguments[i + 2]));
}

}  // namespace
}  // namespace kjit::bench

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  arguments.at(0) == "picks" ? kjit::bench::picks(arguments) : kjit::bench::costs(arguments.at(1));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
