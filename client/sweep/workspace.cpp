#include "client/sweep/workspace.hpp"

#include <algorithm>

#include "base/scope_exit.hpp"
#include "base/text.hpp"
#include "client/sweep/npy.hpp"

namespace kjit::sweep {
namespace {

using namespace std::chrono_literals;

// References and set-up launches are written to be plain, not quick.
constexpr int reference_patience = 10;

std::string describe_setup(const Configuration& configuration) {
  std::string text = describe(configuration.setup);
  for (const std::string& name : buffers_of(configuration.setup))
    text += describe(configuration.buffers.at(name));
  return text;
}

std::string contents_of(const AnyBuffer& buffer) {
  std::string bytes(buffer.spec().size_bytes(), '\0');
  buffer.download_bytes(bytes.data(), bytes.size());
  return bytes;
}

// Whether a failure is of the kernel at hand, and would come again.
bool is_kernels_fault(const Error& error) {
  return error.code() != ErrorCode::connection_lost && error.code() != ErrorCode::unavailable &&
         error.code() != ErrorCode::out_of_memory && error.code() != ErrorCode::invalid_argument;
}

}  // namespace

Workspace::Workspace(Client& client, Device& device, Catalog& catalog,
                     std::chrono::milliseconds timeout)
    : client_(client),
      device_(device),
      catalog_(catalog),
      timeout_(timeout),
      restarts_(device.restarts()) {
  device.set_timeout(timeout);
}

template <class Make>
const Workspace::Buffers& Workspace::hold(const std::string& key, Make make) {
  if (std::exchange(restarts_, device_.restarts()) != device_.restarts()) clear();
  if (const auto failure = failed_.find(key); failure != failed_.end())
    throw Error(failure->second);
  try {
    if (!held_.contains(key)) held_.emplace(key, Held{make()});
  } catch (const Error& error) {
    if (is_kernels_fault(error)) failed_.emplace(key, error);
    throw;
  }
  Held& held = held_.at(key);
  held.used = true;
  return held.buffers;
}

template <class Work>
auto Workspace::patiently(Device& device, Work work) {
  device.set_timeout(reference_patience * timeout_);
  const ScopeExit restore([&] { device.set_timeout(timeout_); });
  return work();
}

void Workspace::trim() {
  for (auto entry = held_.begin(); entry != held_.end();) {
    entry = std::exchange(entry->second.used, false) ? std::next(entry) : held_.erase(entry);
  }
}

void Workspace::clear() { held_.clear(); }

AnyBuffer Workspace::make_buffer(const BufferRecipe& recipe) {
  AnyBuffer made = device_.allocate(recipe.spec);
  if (!recipe.file.empty()) {
    const std::string bytes = read_npy(recipe.file, recipe.spec.type);
    made.upload_bytes(bytes.data(), bytes.size());
  }
  return made;
}

// There is no telling which of its buffers a set-up writes, so it gets its own of them all.
Workspace::Buffers Workspace::prepare(const Configuration& configuration) {
  Buffers buffers;
  for (const std::string& name : buffers_of(configuration.setup))
    buffers[name] = make_buffer(configuration.buffers.at(name));
  try {
    for (const StepRecipe& step : configuration.setup)
      patiently(device_, [&] { device_.prepare(bind({step}, buffers)); });
  } catch (const Error& error) {
    throw Error(error.code(), concat("the set-up failed: ", error.what()));
  }
  return buffers;
}

Workspace::Buffers Workspace::buffers_for(const Configuration& configuration, const Steps& steps) {
  Buffers buffers;
  if (!configuration.setup.empty())
    buffers = hold(describe_setup(configuration), [&] { return prepare(configuration); });
  for (const std::string& name : buffers_of(steps)) {
    if (buffers.contains(name)) continue;
    const BufferRecipe& recipe = configuration.buffers.at(name);
    buffers[name] = hold(describe(recipe), [&] {
                      return Buffers{{name, make_buffer(recipe)}};
                    }).at(name);
  }
  return buffers;
}

Launch Workspace::bind(const Steps& steps, const Buffers& buffers) {
  Launch launch{.label = steps.at(0).code.variant.entry};
  for (const StepRecipe& recipe : steps) {
    Step& step = launch.steps.emplace_back(Step{catalog_.kernel(recipe.code), recipe.geometry});
    for (const auto& [layout, names] : recipe.arguments) {
      Argument& argument = step.arguments.emplace_back(layout);
      for (std::size_t i = 0; i < names.size(); ++i)
        argument.references[i].buffer = buffers.at(names[i]);
    }
    for (const auto& [variable, name] : recipe.symbols)
      step.symbols.emplace_back(variable, buffers.at(name));
  }
  return launch;
}

Launch Workspace::launch(const Configuration& configuration) {
  return bind(configuration.steps, buffers_for(configuration, configuration.steps))
      .with_work(configuration.bytes, configuration.flops);
}

Device& Workspace::oracle() {
  return oracle_ ? *oracle_ : oracle_.emplace(client_.open_device(Backend::host));
}

// The oracle gets the very bytes that the device has, set-ups and all.
Launch Workspace::mirror_on_host(const Configuration& configuration, const Buffers& inputs) {
  Buffers mirrors;
  for (const std::string& name : buffers_of(configuration.reference)) {
    BufferSpec spec = inputs.at(name).spec();
    spec.fill = {};
    mirrors[name] = oracle().allocate(spec);
    if (spec.role == BufferRole::out) continue;
    const std::string bytes = contents_of(inputs.at(name));
    mirrors[name].upload_bytes(bytes.data(), bytes.size());
  }
  return bind(configuration.reference, mirrors);
}

double Workspace::oracle_us(const Configuration& configuration) {
  if (configuration.reference.empty() || configuration.reference[0].code.backend != Backend::host)
    return 0;
  const Launch launch =
      mirror_on_host(configuration, buffers_for(configuration, configuration.reference));
  const TimeOptions briefly{.cache = CacheMode::warm,
                            .rounds = 5,
                            .sample_time = 0us,
                            .warm_up = 0ms,
                            .budget = 20ms,
                            .min_rounds = 1};
  return patiently(oracle(), [&] { return oracle().time({launch}, briefly).at(0).median_us; });
}

Workspace::Buffers Workspace::compute_on_host(const Configuration& configuration,
                                              const Buffers& inputs) {
  const Launch launch = mirror_on_host(configuration, inputs);
  Buffers expected;
  for (const Expected& computed :
       patiently(oracle(), [&] { return oracle().reference(launch, {}); })) {
    const std::string& name = computed.output.spec().name;
    const std::string bytes = contents_of(computed.values);
    expected[name] = device_.expect_bytes(inputs.at(name), bytes.data(), bytes.size(), {}).values;
  }
  return expected;
}

Workspace::Buffers Workspace::compute_expected(const Configuration& configuration) {
  Buffers expected;
  if (configuration.reference.empty()) {
    const Buffers outputs = buffers_for(configuration, configuration.steps);
    for (const auto& [name, recipe] : configuration.expected) {
      const std::string bytes = read_npy(recipe.file, outputs.at(name).spec().type);
      expected[name] =
          device_.expect_bytes(outputs.at(name), bytes.data(), bytes.size(), {}).values;
    }
    return expected;
  }
  const Buffers inputs = buffers_for(configuration, configuration.reference);
  try {
    if (configuration.reference[0].code.backend != device_.info().backend)
      return compute_on_host(configuration, inputs);
    for (const Expected& computed : patiently(device_, [&] {
           return device_.reference(bind(configuration.reference, inputs), {});
         })) {
      expected[computed.output.spec().name] = computed.values;
    }
  } catch (const Error& error) {
    if (!is_kernels_fault(error)) throw;
    throw Error(ErrorCode::bad_reference, concat("the reference failed: ", error.what()));
  }
  return expected;
}

Reference Workspace::reference(const Configuration& configuration) {
  if (configuration.expected.empty()) return {};
  const Buffers values =
      hold(concat("expected ", describe_setup(configuration), describe_reference(configuration)),
           [&] { return compute_expected(configuration); });
  const Buffers outputs = buffers_for(configuration, configuration.steps);
  Reference reference;
  for (const auto& [name, recipe] : configuration.expected)
    reference.push_back({outputs.at(name), values.at(name), recipe.tolerance});
  return reference;
}

}  // namespace kjit::sweep
