#include "sweep/check/workspace.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/scope_exit.hpp"
#include "base/text.hpp"
#include "spec/data/tensor_file.hpp"
#include "spec/expr/elements.hpp"
#include "spec/plan/keys.hpp"
#include "sweep/compile/compile_stage.hpp"
#include "sweep/compile/progress.hpp"

namespace kjit::sweep {
namespace {

using namespace std::chrono_literals;

// References and set-ups are written to be simple, not fast, so they get a longer time limit.
constexpr int long_timeout_factor = 10;

// Whether the kernel itself caused the error, so that trying again would fail again.
bool is_kernels_fault(const Error& error) {
  return !ends_sweep(error) && error.code() != ErrorCode::connection_lost &&
         error.code() != ErrorCode::out_of_memory && error.code() != ErrorCode::invalid_argument;
}

OutputValues::Fetch fetcher(const AnyBuffer& buffer) {
  return [buffer](std::uint64_t first, std::uint64_t count) {
    const ElementType type = buffer.spec().type;
    std::string bytes(count * size_of(type), '\0');
    buffer.download_range(bytes.data(), first * size_of(type), bytes.size());
    return spec::decode_elements(type, bytes);
  };
}

std::string generate(const spec::Expression& generator, const BufferSpec& spec) {
  std::int64_t index = 0;
  const spec::Lookup lookup = [&](const std::string& /*i*/) { return Value{index}; };
  std::string elements;
  elements.reserve(spec.size_bytes());
  generator.location().with_location([&] {
    for (; std::cmp_less(index, spec.count); ++index)
      elements += encode_element(spec.type, generator.evaluate(lookup));
  });
  return elements;
}

std::string expected_key(const spec::Configuration& configuration) {
  return fmt::format("expected {}{}", plan_key(configuration, configuration.setup),
                     reference_key(configuration));
}

// Calls `make(name)` for each of the plan's buffers that `buffers` lacks, and adds the result. The
// pointer tables among them are made here, once their targets exist.
template <class Make>
void add_buffers(Device& device, const spec::Configuration& configuration, const LaunchPlan& plan,
                 std::map<std::string, AnyBuffer>& buffers, Make make) {
  for (const std::string& name : plan.buffers) {
    if (!buffers.contains(name) && configuration.buffers.at(name).pointers.empty())
      buffers.emplace(name, make(name));
  }
  for (const std::string& name : plan.buffers) {
    if (buffers.contains(name)) continue;
    std::vector<Argument> pointers;
    for (const auto& [target, index] : configuration.buffers.at(name).pointers)
      pointers.push_back(offset(buffers.at(target), index));
    buffers.emplace(name, device.pointer_table(pointers, name));
  }
}

}  // namespace

std::string contents_of(const AnyBuffer& buffer) {
  std::string bytes(buffer.spec().size_bytes(), '\0');
  buffer.download_bytes(bytes.data(), bytes.size());
  return bytes;
}

Workspace::Workspace(Client& client, Device& device, CompiledKernels& kernels,
                     std::chrono::milliseconds timeout)
    : client_(client),
      device_(device),
      kernels_(kernels),
      timeout_(timeout),
      restarts_(device.restarts()) {
  device.set_timeout(timeout);
}

template <class Make>
const Workspace::Buffers& Workspace::cached(const std::string& key, Make make) {
  if (std::exchange(restarts_, device_.restarts()) != device_.restarts()) clear();
  if (const auto failure = failed_.find(key); failure != failed_.end())
    throw Error(failure->second);
  try {
    if (!entries_.contains(key)) entries_.emplace(key, Entry{make()});
  } catch (const Error& error) {
    if (is_kernels_fault(error)) failed_.emplace(key, error);
    throw;
  }
  Entry& entry = entries_.at(key);
  entry.used = true;
  return entry.buffers;
}

template <class Work>
auto Workspace::with_long_timeout(Device& device, Work work) {
  device.set_timeout(long_timeout_factor * timeout_);
  const ScopeExit restore([&] { device.set_timeout(timeout_); });
  return work();
}

void Workspace::trim() {
  for (auto entry = entries_.begin(); entry != entries_.end();) {
    entry = std::exchange(entry->second.used, false) ? std::next(entry) : entries_.erase(entry);
  }
}

void Workspace::clear() { entries_.clear(); }

// Nothing if the contents come from a fill.
template <class Described>
spec::Data Workspace::given_contents(const Described& described, const BufferSpec& spec) {
  if (described.generator != nullptr)
    return std::make_shared<std::string>(generate(*described.generator, spec));
  if (described.data || described.file.empty()) return described.data;
  const std::string path = spec::TensorName(described.file).file;
  kernels_.files().confirm(path);
  spec::Data contents = std::make_shared<std::string>(spec::read_tensor(described.file, spec.type));
  kernels_.files().confirm(path);
  return contents;
}

AnyBuffer Workspace::make_buffer(const spec::PlannedBuffer& planned) {
  AnyBuffer made = device_.allocate(planned.spec);
  if (const spec::Data contents = given_contents(planned, planned.spec))
    made.upload_bytes(contents->data(), contents->size());
  return made;
}

std::string Workspace::initial_contents(const spec::PlannedBuffer& planned) {
  return contents_of(make_buffer(planned));
}

// A set-up may write to any of its buffers, so it shares none with other configurations.
Workspace::Buffers Workspace::prepare(const spec::Configuration& configuration) {
  Buffers buffers;
  add_buffers(device_, configuration, configuration.setup, buffers,
              [&](const std::string& name) { return make_buffer(configuration.buffers.at(name)); });
  try {
    // One step at a time, since a step's symbols may come from what an earlier one wrote.
    for (const Step& step : bind(configuration.setup, buffers).steps)
      with_long_timeout(device_, [&] { device_.prepare({{step}}); });
  } catch (const Error& error) {
    throw setup_error(error);
  }
  return buffers;
}

Workspace::Buffers Workspace::buffers_for(const spec::Configuration& configuration,
                                          const LaunchPlan& plan) {
  Buffers buffers;
  if (!configuration.setup.steps.empty())
    buffers = cached(plan_key(configuration, configuration.setup),
                     [&] { return prepare(configuration); });
  add_buffers(device_, configuration, plan, buffers, [&](const std::string& name) {
    const spec::PlannedBuffer& planned = configuration.buffers.at(name);
    return cached(spec::key_of(planned),
                  [&] {
                    return Buffers{{name, make_buffer(planned)}};
                  })
        .at(name);
  });
  return buffers;
}

Launch Workspace::bind(const LaunchPlan& plan, const Buffers& buffers) {
  const auto buffer = [&](LaunchPlan::Id id) { return buffers.at(plan.buffers.at(id)); };
  Launch launch{.label = plan.functions.at(0).entry};
  for (const LaunchPlan::Step& planned : plan.steps) {
    Step& step =
        launch.steps.emplace_back(Step{kernels_.kernel(plan.code_of(planned)), planned.geometry});
    for (const auto& [bytes, references] : planned.arguments) {
      Argument& argument = step.arguments.emplace_back(Argument{bytes});
      for (const auto& [id, position, offset_bytes, map] : references) {
        argument.references.push_back(
            {buffer(id), position, offset_bytes / size_of(buffer(id).spec().type), map});
      }
    }
    for (const auto& [name, id] : planned.symbols) step.symbols.emplace_back(name, buffer(id));
    for (const LaunchPlan::Id id : planned.early) step.early.push_back(buffer(id));
  }
  return launch;
}

Launch Workspace::launch(const spec::Configuration& configuration) {
  return bind(configuration.launch, buffers_for(configuration, configuration.launch))
      .with_work(configuration.bytes, configuration.flops);
}

Device& Workspace::oracle() {
  return oracle_ ? *oracle_ : oracle_.emplace(client_.open_device(Backend::host));
}

// The CPU reference gets the bytes that the device has, after any set-up.
Launch Workspace::copy_to_host(const spec::Configuration& configuration, const Buffers& inputs) {
  Buffers copies;
  add_buffers(oracle(), configuration, configuration.reference, copies,
              [&](const std::string& name) {
                BufferSpec spec = inputs.at(name).spec();
                spec.fill = {};
                AnyBuffer copy = oracle().allocate(spec);
                if (spec.role != BufferRole::out)
                  copy.upload_bytes(contents_of(inputs.at(name)).data(), spec.size_bytes());
                return copy;
              });
  return bind(configuration.reference, copies);
}

double Workspace::oracle_us(const spec::Configuration& configuration) {
  if (configuration.reference.steps.empty() ||
      configuration.reference.functions[0].backend != Backend::host)
    return 0;
  const Launch launch =
      copy_to_host(configuration, buffers_for(configuration, configuration.reference));
  const TimeOptions briefly{.cache = CacheMode::warm,
                            .rounds = 5,
                            .sample_time = 0us,
                            .warm_up = 0ms,
                            .budget = 20ms,
                            .min_rounds = 1};
  return with_long_timeout(oracle(),
                           [&] { return oracle().time({launch}, briefly).at(0).median_us; });
}

Workspace::Buffers Workspace::compute_on_host(const spec::Configuration& configuration,
                                              const Buffers& inputs) {
  const Launch launch = copy_to_host(configuration, inputs);
  Buffers expected;
  for (const Expected& computed :
       with_long_timeout(oracle(), [&] { return oracle().reference(launch, {}); })) {
    const std::string& name = computed.output.spec().name;
    const std::string bytes = contents_of(computed.values);
    expected[name] = device_.expect_bytes(inputs.at(name), bytes.data(), bytes.size(), {}).values;
  }
  return expected;
}

Workspace::Buffers Workspace::compute_expected(const spec::Configuration& configuration) {
  Buffers expected;
  if (configuration.reference.steps.empty()) {
    const Buffers outputs = buffers_for(configuration, configuration.launch);
    for (const auto& [name, output] : configuration.compared) {
      const spec::Data bytes = given_contents(output, outputs.at(name).spec());
      expected[name] =
          device_.expect_bytes(outputs.at(name), bytes->data(), bytes->size(), {}).values;
    }
    return expected;
  }
  const Buffers inputs = buffers_for(configuration, configuration.reference);
  try {
    if (configuration.reference.functions[0].backend != device_.info().backend)
      return compute_on_host(configuration, inputs);
    for (const Expected& computed : with_long_timeout(device_, [&] {
           return device_.reference(bind(configuration.reference, inputs), {});
         })) {
      expected[computed.output.spec().name] = computed.values;
    }
  } catch (const Error& error) {
    if (!is_kernels_fault(error)) throw;
    throw reference_error(error);
  }
  return expected;
}

const Workspace::Buffers& Workspace::expected_values(const spec::Configuration& configuration) {
  return cached(expected_key(configuration), [&] { return compute_expected(configuration); });
}

const Criterion& Workspace::criterion(const spec::Configuration& configuration,
                                      const std::string& output) {
  const std::optional<Tolerance>& stated = configuration.compared.at(output).tolerance;
  const std::string key =
      fmt::format("{}{} {}", expected_key(configuration), output, spec::key_of(stated));
  if (const auto known = criteria_.find(key); known != criteria_.end()) return known->second;
  const AnyBuffer expected = expected_values(configuration).at(output);
  const AnyBuffer start = buffers_for(configuration, configuration.launch).at(output);
  const Criterion chosen =
      choose_criterion({start.spec(), fetcher(expected), fetcher(start)}, stated);
  return criteria_[key] = chosen;
}

Reference Workspace::reference(const spec::Configuration& configuration) {
  if (configuration.compared.empty()) return {};
  const Buffers values = expected_values(configuration);
  const Buffers outputs = buffers_for(configuration, configuration.launch);
  Reference reference;
  for (const auto& [name, output] : configuration.compared)
    reference.push_back(
        {outputs.at(name), values.at(name), criterion(configuration, name).tolerance});
  return reference;
}

std::vector<std::string> Workspace::weaknesses(const spec::Configuration& configuration) {
  std::vector<std::string> lines;
  for (const auto& [name, output] : configuration.compared) {
    if (const std::string& weakness = criterion(configuration, name).weakness; !weakness.empty())
      lines.push_back(weakness);
  }
  return lines;
}

std::vector<Mismatch> Workspace::find_mismatches(const spec::Configuration& configuration,
                                                 const std::vector<std::string>& outputs) {
  const Buffers shared = buffers_for(configuration, configuration.launch);
  Buffers own;
  add_buffers(device_, configuration, configuration.launch, own, [&](const std::string& name) {
    const spec::PlannedBuffer& planned = configuration.buffers.at(name);
    return planned.spec.role == BufferRole::in ? shared.at(name) : make_buffer(planned);
  });
  device_.launch(bind(configuration.launch, own));
  std::vector<Mismatch> mismatches;
  for (const std::string& name : outputs) {
    if (!own.contains(name)) continue;  // only a table from a set-up leads to it
    mismatches.push_back(find_mismatch(name, configuration.buffers.at(name).sizes(),
                                       fetcher(own.at(name)),
                                       fetcher(expected_values(configuration).at(name)),
                                       criterion(configuration, name).tolerance));
  }
  return mismatches;
}

std::string Workspace::hint_for_fault(const spec::Configuration& configuration) {
  const auto may_need_cooperation = [&](const LaunchPlan::Step& step) {
    const Code& code = configuration.launch.code_of(step);
    return !step.geometry.cooperative && code.backend == Backend::cuda && code.is<KernelCode>() &&
           kernels_.mentions_grid_sync(code);
  };
  return std::ranges::any_of(configuration.launch.steps, may_need_cooperation)
             ? "; if the kernel synchronises its grid, add `cooperative = true`"
             : "";
}

Recheck Workspace::with_fresh_inputs(const spec::Configuration& configuration) {
  spec::Configuration fresh = configuration;
  for (auto& [name, buffer] : fresh.buffers) {
    if (buffer.spec.fill.kind != FillKind::constant && !buffer.data &&
        !fresh.reference.steps.empty())
      buffer.spec.seed = ~buffer.spec.seed;
  }
  Recheck recheck{launch(fresh), reference(fresh)};
  // The values of a small output may all be near zero by chance, and its errors would not be.
  for (Expected& expected : recheck.reference) {
    const double first_atol = criterion(configuration, expected.output.spec().name).tolerance.atol;
    expected.tolerance.atol = std::max(expected.tolerance.atol, first_atol);
  }
  return recheck;
}

}  // namespace kjit::sweep
