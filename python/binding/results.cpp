#include <nanobind/stl/string.h>

#include "base/files.hpp"
#include "python/binding/module.hpp"
#include "sweep/results/results_json.hpp"
#include "sweep/winners/stored_winners.hpp"
#include "tools/report/html.hpp"
#include "tools/report/ranking.hpp"

namespace kjit::python {

void define_results(nb::module_& module) {
  using sweep::SweepResult;
  nb::class_<SweepResult>(module, "Results")
      .def_static("read", &sweep::read_whole_results)
      .def_static("parse", &sweep::sweep_from_json)
      .def("json", [](const SweepResult& results) { return to_str(to_json(results)); })
      .def("html", [](const SweepResult& results) { return to_str(report::render_html(results)); })
      .def("table",
           [](const SweepResult& results, std::size_t top, const std::string& pivot) {
             return to_str(report::render_ranking(results, {top, pivot}, report::Style()));
           })
      .def("markdown",
           [](const SweepResult& results, std::size_t top) {
             return to_str(report::render_markdown(results, top));
           })
      .def("bundle",
           [](const SweepResult& results, const std::string& kernel, bool force) {
             if (results.job && results.job->file.ends_with("<autotune>"))
               reject("these results are from kjit.autotune; call save_bundle on its op");
             if (results.job && results.job->file.ends_with("<compare>"))
               reject("these results are from kjit.compare, and a bundle cannot hold a callable");
             const std::string bytes = [&] {
               const WithoutGil waiting;
               return sweep::make_bundle({results}, {.kernel = kernel, .force = force});
             }();
             return to_bytes(bytes);
           })
      .def("require_apart",
           [](const SweepResult& results, const std::string& output) {
             if (results.job) require_apart(output, {results.job->file});
           })
      .def("require_winner", &sweep::require_winner)
      .def("require_proof", &sweep::require_proof)
      .def_prop_ro("succeeded", &SweepResult::succeeded);
  nb::class_<report::ProgressBar>(module, "ProgressBar")
      .def(nb::init<>())
      .def("show", [](report::ProgressBar& bar, const std::string& stage, std::size_t finished,
                      std::size_t total) { bar.show(stage, finished, total); })
      .def("erase", &report::ProgressBar::erase);
}

}  // namespace kjit::python
