#include "python/binding/sweep.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <mutex>

#include "base/files.hpp"
#include "python/binding/arguments.hpp"
#include "python/binding/contents.hpp"
#include "python/binding/functions.hpp"
#include "python/binding/prepared.hpp"
#include "sweep/run/sweep_run.hpp"
#include "sweep/store/winner_history.hpp"
#include "sweep/winners/stored_winners.hpp"
#include "sweep/winners/tuning_lock.hpp"

namespace kjit::python {
namespace {

// Hands a sweep's progress from its thread to Python's.
class SharedProgress final : public sweep::Observer {
 public:
  void note(const std::string& line) override {
    const std::scoped_lock lock(mutex_);
    latest_.notes.push_back(line);
  }

  void progress(sweep::Stage stage, std::size_t finished, std::size_t total) override {
    const std::scoped_lock lock(mutex_);
    latest_ = {stage, finished, total, std::move(latest_.notes)};
  }

  // `display` is a kjit._progress.Display.
  void show(nb::handle display) {
    std::unique_lock lock(mutex_);
    const State state = latest_;
    latest_.notes.clear();
    lock.unlock();
    display.attr("tick")();
    for (const std::string& line : state.notes) display.attr("note")(to_str(line));
    if (state.total > 0)
      display.attr("show")(to_str(to_string(state.stage)), state.finished, state.total);
  }

 private:
  struct State {
    sweep::Stage stage = sweep::Stage::compiling;
    std::size_t finished = 0;
    std::size_t total = 0;
    std::vector<std::string> notes{};
  };

  std::mutex mutex_;
  State latest_;
};

// `start_worker` is a function of Python that returns a socket to a new worker.
sweep::SweepResult run_in_python_worker(const SweepJob& job, const sweep::RunOptions& options,
                                        nb::handle start_worker) {
  const auto start = [start_worker] {
    const WithGil gil;
    try {
      return nb::cast<int>(start_worker());
    } catch (const nb::python_error& error) {
      throw Error(ErrorCode::unavailable, nb::str(error.value()).c_str());
    }
  };
  const DeviceInfo& own = job.own_device.value();
  Device device = Client().attach_device(start, own.backend, own.index);
  if (own.backend != Backend::host && device.info().uuid != own.uuid)
    reject("a new process sees another GPU; leave the variables that choose GPUs as they were");
  return run_sweep(job.loaded, options, &device);
}

sweep::SweepResult run_job(const SweepJob& job, bool resume, bool check_only, nb::handle display,
                           nb::handle start_worker) {
  SharedProgress progress;
  sweep::SweepResult results = [&] {
    const WithoutGil waiting;
    return interruptibly(
        [&](const sweep::Cancellation& cancellation) {
          const sweep::RunOptions options{.observer = &progress,
                                          .cancellation = &cancellation,
                                          .device = job.device,
                                          .resume = resume,
                                          .check_only = check_only};
          if (!start_worker.is_none()) return run_in_python_worker(job, options, start_worker);
          return job.own_device ? run_on_same_device(job.loaded, options, *job.own_device)
                                : run_sweep(job.loaded, options);
        },
        [&] { progress.show(display); });
  }();
  progress.show(display);
  return results;
}

SweepJob on_tensors(const SweepJob& job, const nb::dict& keywords) {
  const op::ShapeRules rules = job.rules();
  const Arguments arguments(rules, keywords);
  const Place& place = arguments.tensors.place();
  const runtime::Owned device = place.make_current();
  if (arguments.tensors.is_capturing()) reject("nothing is tuned while a graph is being captured");
  const sweep::Settings shape =
      PreparedLayout::parse(arguments.layout).infer(rules, arguments.shapes(), arguments.stated);
  return {for_one_shape(job.loaded, shape, place.backend), 0, shape,
          runtime::use_current_context(place.backend)->driver().device()};
}

// Those of a job's latest winner on the tensor's model of device, for whatever shape. If there is
// none, this calls `tune` and returns None. Other processes that want that winner wait meanwhile.
nb::object winning_params(const std::string& job, nb::handle tensor, nb::handle tune) {
  Tensors tensors;
  if (!tensors.add("tensor", tensor)) reject("pass at least one tensor");
  tensors.read();
  const runtime::Owned device = tensors.place().make_current();
  const DeviceInfo info = runtime::use_current_context(tensors.place().backend)->driver().device();
  runtime::Owned lock;
  std::vector<op::Winner> stored;
  {
    const WithoutGil waiting;
    interruptibly([&](const sweep::Cancellation& cancellation) {
      Client client;
      lock = sweep::lock_tuning({.name = job, .folder = "/"}, &cancellation);
      stored = sweep::WinnerHistory(client, job, info.model())
                   .table({.any_cache = true, .latest_first = true})
                   .all();
    });
  }
  if (!stored.empty()) return to_dict(stored[0].params);
  if (tensors.is_capturing()) reject("nothing is tuned while a graph is being captured");
  tune();
  return nb::none();
}

template <class Enum>
std::optional<Enum> parse_optional(const char* option, const std::optional<std::string>& name,
                                   Enum last) {
  return name ? std::optional(parse_choice(option, *name, last)) : std::nullopt;
}

void define_options(nb::module_& module) {
  using Text = std::optional<std::string>;
  nb::class_<sweep::SweepOptions>(module, "SweepOptions")
      .def(
          "__init__",
          [](sweep::SweepOptions* self, const std::vector<std::string>& overrides,
             const std::string& backend, const std::string& arch, bool compile_only,
             std::optional<std::uint64_t> seed, std::optional<double> timeout, const Text& cache,
             const Text& strategy, const std::string& budget, bool sanitize,
             const std::string& compiler, const std::vector<std::string>& kernels,
             const std::string& objective, const std::vector<std::string>& start_from) {
            new (self) sweep::SweepOptions{
                .overrides = overrides,
                .backend = parse_choice("backend", backend, Backend::host),
                .arch = arch,
                .compile_only = compile_only,
                .seed = seed,
                .timeout_seconds = timeout,
                .cache = parse_optional("cache", cache, CacheMode::flush),
                .strategy = parse_optional("strategy", strategy, sweep::Strategy::guided),
                .budget = budget,
                .sanitize = sanitize,
                .compiler = parse_choice("compiler", compiler, CompilerKind::hipcc),
                .kernels = kernels,
                .objective = parse_choice("objective", objective, sweep::Objective::energy),
                .start_from = start_from};
          },
          nb::kw_only(), nb::arg("overrides") = std::vector<std::string>(),
          nb::arg("backend") = "auto", nb::arg("arch") = "", nb::arg("compile_only") = false,
          nb::arg("seed") = nb::none(), nb::arg("timeout") = nb::none(),
          nb::arg("cache") = nb::none(), nb::arg("strategy") = nb::none(), nb::arg("budget") = "",
          nb::arg("sanitize") = false, nb::arg("compiler") = "auto",
          nb::arg("kernels") = std::vector<std::string>(), nb::arg("objective") = "time",
          nb::arg("start_from") = std::vector<std::string>());
}

}  // namespace

void define_sweep(nb::module_& module) {
  define_options(module);
  module.def("winning_params", &winning_params, nb::arg(), nb::arg().none(), nb::arg());
  nb::class_<SweepJob>(module, "Sweep")
      .def_static(
          "from_file",
          [](const std::string& path, const sweep::SweepOptions& options, std::uint32_t device) {
            return SweepJob{sweep::Sweep::file(path, options).loaded(), device};
          })
      // Its winners belong to the folder of its source, wherever the program is started.
      .def_static(
          "from_text",
          [](const std::string& text, const std::string& path, const sweep::SweepOptions& options) {
            SweepJob job{sweep::Sweep::text(text, path, options).loaded()};
            spec::SweepSpec& spec = job.loaded.spec;
            if (const spec::ProgramDecl* program = spec.kernels[0].steps[0].program())
              spec.folder = parent_path(program->source);
            return job;
          })
      .def_prop_ro("rules", [](const SweepJob& job) { return job.rules(); })
      .def_prop_ro("shape", [](const SweepJob& job) { return to_dict(job.shape); })
      .def("on", &on_tensors)
      .def("keep_only",
           [](SweepJob& job, const std::string& name, const nb::dict& params) {
             spec::KernelDecl& kernel =
                 *std::ranges::find(job.loaded.spec.kernels, name, &spec::KernelDecl::name);
             kernel.configs = {to_settings(params)};
             kernel.params.clear();
           })
      .def("use_data",
           [](SweepJob& job, const nb::dict& inputs, const nb::dict& expected) {
             const op::ShapeRules rules = job.rules();
             use_data(job.loaded.spec, contents_of(rules, job.shape, inputs),
                      contents_of(rules, job.shape, expected));
           })
      .def("use_functions",
           [](SweepJob& job, nb::handle functions) {
             spec::SweepSpec& spec = job.loaded.spec;
             use_functions(spec, wrap_functions(functions, job.rules(), spec.name));
           })
      .def("with_last_kernel_of",
           [](SweepJob job, const SweepJob& other) {
             job.loaded.spec.kernels.push_back(other.loaded.spec.kernels.back());
             return job;
           })
      .def("skip_data_probes", [](SweepJob& job) { job.loaded.spec.has_passed_data_probes = true; })
      .def("store_nothing", [](SweepJob& job) { job.loaded.spec.is_stored = false; })
      .def("run", &run_job, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace kjit::python
