// The usual test of a kernel, for comparison with kjit's check: one launch into zeroed outputs, and
// then a comparison with the reference at the default tolerances of torch.testing.assert_close.
//
//   bench_allclose host|cuda SWEEP.toml...
//
// It prints a line for each configuration: the kernel's name, a tab, and its largest error as a
// multiple of the tolerance. That is "inf" after a NaN, a fault or a time-out.
#include <algorithm>
#include <cmath>
#include <iostream>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "base/files.hpp"
#include "kjit/kjit.hpp"
#include "spec/file/limits.hpp"
#include "spec/plan/plan.hpp"
#include "sweep/check/checker.hpp"

namespace {

using namespace kjit;

constexpr double infinity = std::numeric_limits<double>::infinity();

// Each buffer lies between this many zeros, which nothing inspects. As in a framework's memory
// pool, a stray access does not fault. Nor can it damage the buffers of a later launch.
constexpr std::size_t padding_elements = 1 << 15;

AnyBuffer padded_copy(Device& device, const AnyBuffer& buffer) {
  BufferSpec spec = buffer.spec();
  spec.count += 2 * padding_elements;
  std::string bytes(spec.size_bytes(), '\0');
  if (spec.role != BufferRole::out)
    buffer.download_bytes(&bytes[padding_elements * size_of(spec.type)],
                          buffer.spec().size_bytes());
  spec.fill = {};
  AnyBuffer copy = device.allocate(spec);
  copy.upload_bytes(bytes.data(), bytes.size());
  return copy;
}

template <class T>
double largest_error(const AnyBuffer& padded, const AnyBuffer& reference, double rtol,
                     double atol) {
  const std::vector<T> actual = Buffer<T>(padded).download();
  const std::vector<T> expected = Buffer<T>(reference).download();
  double largest = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const double wanted = static_cast<float>(expected[i]);
    const double error = std::abs(static_cast<float>(actual[padding_elements + i]) - wanted);
    if (std::isnan(error)) return infinity;
    largest = std::max(largest, error / (atol + rtol * std::abs(wanted)));
  }
  return largest;
}

double largest_error(const AnyBuffer& padded, const AnyBuffer& reference) {
  switch (reference.spec().type) {
    case ElementType::f32:
      return largest_error<float>(padded, reference, 1.3e-6, 1e-5);
    case ElementType::f16:
      return largest_error<f16>(padded, reference, 1e-3, 1e-5);
    case ElementType::bf16:
      return largest_error<bf16>(padded, reference, 1.6e-2, 1e-5);
    default:
      throw Error(ErrorCode::invalid_argument, "outputs must be f32, f16 or bf16");
  }
}

double launch_and_compare(Device& device, Launch launch, const Reference& reference) {
  std::map<std::string, AnyBuffer> copies;
  for (Step& step : launch.steps) {
    for (Argument& argument : step.arguments) {
      for (Argument::Reference& pointer : argument.references) {
        const std::string name = pointer.buffer.spec().name;
        if (!copies.contains(name)) copies[name] = padded_copy(device, pointer.buffer);
        pointer.buffer = copies.at(name);
        pointer.offset += padding_elements;
      }
    }
  }
  try {
    device.launch(launch);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::fault || error.code() == ErrorCode::timeout) return infinity;
    throw;
  }
  double largest = 0;
  for (const Expected& expected : reference) {
    largest =
        std::max(largest, largest_error(copies.at(expected.output.spec().name), expected.values));
  }
  return largest;
}

void test_sweep(Client& client, Device& device, const std::string& path) {
  const spec::SweepSpec spec =
      spec::load_spec(read_file(path, spec::max_sweep_file_bytes), path, {});
  sweep::CompiledKernels kernels(client, device.info());
  const spec::Planning planning = kernels.planning_for(spec);
  std::vector<spec::Problem> problems = spec::list_problems(planning);
  spec::add_all_configurations(planning, kernels.announcer(), problems);
  sweep::Workspace workspace(device, kernels, spec.timeout);
  sweep::Checker checker(client, workspace);
  for (const spec::Problem& problem : problems) {
    for (const spec::Configuration& configuration : problem.configurations) {
      const Reference reference = checker.reference(configuration);
      std::cout << configuration.kernel->name << '\t'
                << launch_and_compare(device, workspace.launch(configuration), reference) << '\n';
    }
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.size() < 2 || (arguments[0] != "host" && arguments[0] != "cuda")) {
    std::cerr << "usage: bench_allclose host|cuda SWEEP.toml...\n";
    return 2;
  }
  Client client;
  Device device = client.open_device(arguments[0] == "host" ? Backend::host : Backend::cuda);
  for (std::size_t i = 1; i < arguments.size(); ++i) test_sweep(client, device, arguments[i]);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
