// Sweeps the split-K GEMV through the client library: bench_split_k [N K]
#include <iostream>
#include <kjit/kjit.hpp>
#include <string>
#include <vector>

int main(int argc, char** argv) try {
  const int n = argc == 3 ? std::stoi(argv[1]) : 256;
  const int k = argc == 3 ? std::stoi(argv[2]) : 16384;
  const std::string folder = KJIT_SOURCE_DIR "/kernel_sources/gemv/";

  kjit::Client client;  // starts kjitd if need be
  kjit::Device device = client.open_device();
  const auto w = device.buffer<kjit::f16>(std::size_t{1} * n * k, kjit::normal(0, 1));
  const auto x = device.buffer<kjit::f16>(k, kjit::normal(0, 1), {.name = "x", .rotate = false});
  const auto y = device.output<float>(n, {.name = "y"});
  const auto partials = device.scratch<float>(std::size_t{8} * n);
  const auto arrivals = device.scratch<unsigned>(n);

  const auto source = kjit::Source::file(folder + "split_k.cu");
  std::vector<kjit::Launch> arms;
  for (const int dwn : {4, 8}) {
    for (const int split_k : {1, 2, 4, 8}) {
      for (const int tile : {1, 2}) {
        // Returns at once, so the variants compile side by side; the first use waits.
        const kjit::Kernel kernel = client.compile(
            source, "gemv", kjit::template_args(dwn, split_k, tile), device.target());
        const int rows = dwn * tile;
        const kjit::Geometry geometry{.grid = {(n + rows - 1) / rows, 1, split_k},
                                      .block = dwn * 32};
        arms.push_back(
            kernel.bind(geometry, y, w, x, partials, arrivals, n, k).with_work(2.0 * n * k));
      }
    }
  }

  const kjit::Kernel plain = client.compile(kjit::Source::file(folder + "reference.cu"),
                                            "gemv_reference", device.target());
  const kjit::Reference reference =
      device.reference(plain.bind({.grid = (n + 63) / 64, .block = 64}, y, w, x, n, k),
                       {.rtol = 1e-4, .atol = 1e-2});
  for (const kjit::Launch& arm : arms) {
    const kjit::CheckReport report = device.check(arm, reference, {.launches = 2});
    if (report.ok()) continue;
    std::cerr << arm.label << " is wrong: " << report.message() << '\n';
    return 1;
  }

  std::cout << device.info().name << ", N = " << n << ", K = " << k << '\n';
  for (const kjit::Timing& timing : device.time(arms)) {  // interleaved and rotated
    std::cout << timing << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
