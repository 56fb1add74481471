#include "python/binding/module.hpp"

#include <fmt/core.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <optional>
#include <vector>

#include "base/file_kind.hpp"
#include "base/files.hpp"
#include "client/daemon_start.hpp"
#include "kjit/thin_client.hpp"
#include "protocol/endpoint.hpp"
#include "protocol/temporary_home.hpp"
#include "spec/plan/keys.hpp"

namespace kjit::python {
namespace {

// Returns the file's path.
std::string save_inline(const std::string& text) {
  const auto save_in = [&](const std::string& home) {
    std::string path = fmt::format("{}/inline/{}/kernel.cu", home, spec::digest(text));
    make_directories(parent_path(path));
    if (!is_file(path)) write_file(path, text);
    return path;
  };
  const auto locations = protocol::Locations::from_environment();
  try {
    return save_in(locations.cache_dir);
  } catch (const Error&) {
    const std::string home = protocol::temporary_home(locations);
    protocol::make_temporary_home(home);
    return save_in(home);
  }
}

}  // namespace

nb::str to_str(std::string_view text) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

std::shared_ptr<PyObject> share_with_threads(nb::object object) {
  return {object.release().ptr(), [](PyObject* owned) {
            const WithGil gil;
            nb::handle(owned).dec_ref();
          }};
}

void keep_forever(std::shared_ptr<void> object) {
  static auto* const kept = new std::vector<std::shared_ptr<void>>;
  kept->push_back(std::move(object));
}

}  // namespace kjit::python

NB_MODULE(_core, module) {
  using namespace kjit;
  nanobind::set_leak_warnings(false);  // keep_forever leaks on purpose
  module.attr("version") = KJIT_VERSION;
  module.def("set_installation", [](const std::string& daemon, const std::string& package_folders,
                                    const std::string& interpreter) {
    client::python_installation() = {daemon, package_folders, interpreter};
  });
  module.def("digest", &spec::digest);
  module.def("read_bundle",
             [](const std::string& path) { return python::to_bytes(read_bundle_file(path)); });
  nanobind::enum_<FileKind>(module, "FileKind")
      .value("json", FileKind::json)
      .value("html", FileKind::html)
      .value("bundle", FileKind::bundle);
  module.def("save_file",
             [](const std::filesystem::path& path, FileKind kind, const nanobind::bytes& contents) {
               save_file(path, kind, {contents.c_str(), contents.size()});
             });
  module.def("daemon_notices", [] {
    const python::WithoutGil waiting;
    std::optional<ThinClient> client = ThinClient::connect_if_running();
    return client ? client->status().notices : std::vector<std::string>();
  });
  module.def("save_inline", &python::save_inline);
  python::define_errors();
  python::define_background(module);
  python::define_contents(module);
  python::define_rules(module);
  python::define_results(module);
  python::define_sweep(module);
  python::define_sweep_writer(module);
  python::define_kernel(module);
  python::define_repeated_call(module);
  python::define_op(module);
}
