// Built by nvcc, and as plain C++. It prints the path of the daemon that it got, and 42.
#include <filesystem>
#include <iostream>
#include <kjit/kjit.hpp>

int main() {
  kjit::Client client;
  kjit::Device device = client.open_device(kjit::Backend::host);
  const auto y = device.output<int>(1);
  const auto source = kjit::Source::text("template <int N> __global__ void k(int* y) { *y = N; }");
  device.launch(client.compile(source, "k", kjit::template_args(42), device.target()).bind({}, y));
  std::cout << std::filesystem::read_symlink("/proc/" + std::to_string(client.status().pid) +
                                             "/exe")
                   .string()
            << ' ' << y.download()[0] << '\n';
  client.stop_daemon();
}
