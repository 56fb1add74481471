// Built by nvcc, and as plain C++. It prints the path of the daemon that it got, 42, and 3.
#include <filesystem>
#include <iostream>
#include <kjit/kjit.hpp>
#include <kjit/sweep.hpp>

int main() {
  kjit::Client client;
  kjit::Device device = client.open_device(kjit::Backend::host);
  const auto y = device.output<int>(1);
  const auto source = kjit::Source::text("template <int N> __global__ void k(int* y) { *y = N; }");
  device.launch(client.compile(source, "k", kjit::template_args(42), device.target()).bind({}, y));
  const auto sweep = kjit::sweep::Sweep::text(
      "kernel = { source = 'k.cu', entry = 'k', grid = 1, block = 1, params = { A = [1, 2, 3] } }");
  std::cout << std::filesystem::read_symlink("/proc/" + std::to_string(client.status().pid) +
                                             "/exe")
                   .string()
            << ' ' << y.download()[0] << ' ' << sweep.dry_run()[0].kernels[0].left.value << '\n';
  client.stop_daemon();
}
