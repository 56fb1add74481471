#include "runtime/launch.hpp"

#include <dlfcn.h>

#include "runtime/cuda/driver.hpp"
#include "runtime/cuda/driver_api.hpp"
#include "runtime/host/driver.hpp"
#include "tests/support/cuda_double.hpp"

namespace kjit::test {
namespace {

// These launch in the test's own process. The daemon only compiles.
using HostLaunches = Sandbox;

TEST_F(HostLaunches, RunAPlansStepsOnTheCallersMemory) {
  const Kernel kernel = client().compile(Source::text(R"(
    __constant__ int step;
    struct Slice { int count; int* data; };
    __global__ void add(Slice slice) { if (threadIdx.x < slice.count) slice.data[threadIdx.x] += step; })"),
                                         "add", {Backend::host});
  const auto driver = runtime::host::make_driver({.multiprocessors = 1, .max_shared_bytes = 1024});
  const std::unique_ptr<runtime::Function> add = driver->load(kernel.binary(), kernel.info());

  std::vector<std::vector<int>> memory{{0, 0, 0, 0}, {5}};
  const std::vector<BufferSpec> specs{{"y", ElementType::i32, 4, BufferRole::inout},
                                      {"step", ElementType::i32, 1}};
  const runtime::FindFunction find_function = [&](LaunchPlan::Id) -> runtime::Function& {
    return *add;
  };
  const runtime::FindBuffer find_buffer = [&](LaunchPlan::Id id) {
    return runtime::BoundBuffer{specs.at(id), runtime::as_address(memory.at(id).data())};
  };
  const auto add_two_from = [](std::uint64_t offset_bytes) {
    std::string slice(16, '\0');
    slice[0] = 2;
    return LaunchPlan::Step{0, {1, 32}, {{slice, {{0, 8, offset_bytes}}}}, {{"step", 1}}};
  };
  const std::vector<LaunchPlan::Step> steps{add_two_from(0), add_two_from(4)};
  const runtime::Launch launch(*driver, steps, find_function, find_buffer);
  runtime::Launch::Packed packed;
  launch.pack(find_buffer, packed);
  launch.set_symbols(nullptr);
  launch.run(packed, nullptr);
  EXPECT_THAT(memory[0], ElementsAre(5, 10, 5, 0));

  const auto refusal = [&](const LaunchPlan::Step& step) -> std::string {
    return error_of([&] {
             runtime::Launch(*driver, {&step, 1}, find_function, find_buffer);
           })
        .what();
  };
  EXPECT_THAT(refusal(add_two_from(20)), HasSubstr("a reference to y is out of range"));
  EXPECT_THAT(refusal({0, {1, 32}}), HasSubstr("takes 1 arguments, but is given 0"));
  EXPECT_THAT(refusal({0, {1, 2048}, steps[0].arguments}), HasSubstr("1 to 1024 threads"));
}

using CudaLaunches = CudaDouble;

TEST_F(CudaLaunches, GoToTheStreamThatIsGiven) {
  // The double has the driver's soname, so once it is loaded it is the one that kjit finds.
  ASSERT_NE(::dlopen(built_file("libcuda_double.so").c_str(), RTLD_NOW), nullptr) << ::dlerror();
  const DeviceInfo device = runtime::cuda::list_devices().at(0);
  const runtime::cuda::DriverApi& api = runtime::cuda::api();
  api.set_context(api.retain_context.get(0));
  const Kernel kernel =
      client().compile(Source::text(source_of("fine")), "fine", {Backend::cuda, device.arch});
  const auto driver = runtime::cuda::make_driver(device);
  const std::unique_ptr<runtime::Function> fine = driver->load(kernel.binary(), kernel.info());

  const BufferSpec y{"y", ElementType::f32, 8};
  const LaunchPlan::Step step{
      0, {1, 64}, {{std::string(8, '\0'), {{0, 0, 4}}}, {std::string("\7\0\0\0", 4)}}};
  const auto at = [&](runtime::Address address) {
    return [&y, address](LaunchPlan::Id) { return runtime::BoundBuffer{y, address}; };
  };
  const runtime::Launch launch(
      *driver, {&step, 1}, [&](LaunchPlan::Id) -> runtime::Function& { return *fine; }, at(0));
  runtime::Launch::Packed packed;
  for (const runtime::Address address : {0x1000, 0x2000}) {
    launch.pack(at(address), packed);
    launch.run(packed, api.create_stream.get(runtime::cuda::DriverApi::stream_non_blocking));
  }
  EXPECT_THAT(split(calls(), '\n'),
              ElementsAre(AllOf(HasSubstr("stream 1"), HasSubstr("n 7 at 0x1004")),
                          AllOf(HasSubstr("stream 2"), HasSubstr("n 7 at 0x2004"))));
}

}  // namespace

}  // namespace kjit::test
