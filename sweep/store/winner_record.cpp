#include "sweep/store/winner_record.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace kjit {

NLOHMANN_JSON_SERIALIZE_ENUM(CompilerKind, {{CompilerKind::automatic, "auto"},
                                            {CompilerKind::nvrtc, "nvrtc"},
                                            {CompilerKind::nvcc, "nvcc"},
                                            {CompilerKind::hiprtc, "hiprtc"},
                                            {CompilerKind::hipcc, "hipcc"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NamedValue, name, value)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Variant, entry, defines)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Dim3, x, y, z)

// Attributes are written only where they are used.
void to_json(nlohmann::json& object, const Geometry& geometry) {
  object = {{"grid", geometry.grid},
            {"block", geometry.block},
            {"shared_bytes", geometry.shared_bytes},
            {"cluster", geometry.cluster}};
  if (geometry.pdl) object["pdl"] = true;
  if (geometry.cooperative) object["cooperative"] = true;
  if (geometry.carve_out >= 0) object["carve_out"] = geometry.carve_out;
}

void from_json(const nlohmann::json& object, Geometry& geometry) {
  geometry = {object.at("grid").get<Dim3>(), object.at("block").get<Dim3>(),
              object.at("shared_bytes"),     object.at("cluster").get<Dim3>(),
              object.value("pdl", false),    object.value("cooperative", false),
              object.value("carve_out", -1)};
}

namespace detail {
namespace {

using Json = nlohmann::json;

Json write_plan(const LaunchPlan& plan) {
  Json steps = Json::array();
  for (const LaunchPlan::Step& step : plan.steps) {
    const Code& code = plan.code_of(step);
    const auto* call = code.get_if<LibraryCall>();
    const Compilation how = call == nullptr ? *code.compilation() : Compilation();
    steps.push_back({{"source", how.source},
                     {"library", call != nullptr ? call->library : ""},
                     {"variant", Variant{code.entry, how.defines}},
                     {"flags", how.flags},
                     {"include_dirs", how.include_dirs},
                     {"fingerprint", how.fingerprint},
                     {"geometry", step.geometry}});
    if (!how.pre_includes.empty()) steps.back()["pre_includes"] = how.pre_includes;
    if (!how.machine_code.empty()) steps.back()["machine_code"] = how.machine_code;
    if (code.is<LauncherCode>()) steps.back()["launcher"] = true;
    if (how.compiled_by != CompilerKind::automatic) steps.back()["compiler"] = how.compiled_by;
  }
  return steps;
}

Code read_code(const Json& step) {
  const auto [entry, defines] = step.at("variant").get<Variant>();
  if (const std::string library = step.at("library"); !library.empty())
    return {.entry = entry, .kind = LibraryCall{library}};
  const Compilation how{.source = step.at("source"),
                        .defines = defines,
                        .flags = step.at("flags"),
                        .include_dirs = step.at("include_dirs"),
                        .pre_includes = step.value("pre_includes", std::vector<std::string>()),
                        .fingerprint = step.at("fingerprint"),
                        .compiled_by = step.value("compiler", CompilerKind::automatic),
                        .machine_code = step.value("machine_code", "")};
  if (step.value("launcher", false)) return {.entry = entry, .kind = LauncherCode{how}};
  return {.entry = entry, .kind = KernelCode{how}};
}

LaunchPlan read_plan(const Json& steps) {
  LaunchPlan plan;
  for (const Json& step : steps) {
    plan.steps.push_back({plan.functions.size(), step.at("geometry").get<Geometry>()});
    plan.functions.push_back(read_code(step));
  }
  return plan;
}

}  // namespace

Measurement to_row(const WinnerRecord& winner) {
  Json details{{"key", winner.result_key},
               {"arch", winner.arch},
               {"cache", winner.cache},
               {"overall", winner.overall},
               {"checked", winner.checked},
               {"params", winner.params},
               {"setup", write_plan(winner.setup)},
               {"steps", write_plan(winner.launch)}};
  if (!winner.launch_digest.empty()) details["launch"] = winner.launch_digest;
  if (!winner.project.empty()) details["project"] = winner.project;
  const RecordSubject& subject = winner.subject;
  return subject.row(fmt::format("best {} {} {} {}{}", winner.result_key, subject.job,
                                 subject.kernel, subject.problem, winner.project),
                     WinnerRecord::status, winner.time_us,
                     details.dump(-1, ' ', false, Json::error_handler_t::replace));
}

WinnerRecord WinnerRecord::from_row(const Measurement& row) try {
  const Json details = Json::parse(row.details);
  return {.subject = RecordSubject::of(row),
          .time_us = row.time_us,
          .result_key = details.at("key"),
          .arch = details.at("arch"),
          .cache = details.at("cache"),
          .overall = details.at("overall"),
          .checked = details.at("checked"),
          .params = details.at("params"),
          .setup = read_plan(details.at("setup")),
          .launch = read_plan(details.at("steps")),
          .project = details.value("project", ""),
          .launch_digest = details.value("launch", "")};
} catch (const Json::exception& error) {
  throw Error(ErrorCode::storage, fmt::format("a stored winner cannot be read: {}", error.what()));
}

bool WinnerRecord::is_subject_of(const Measurement& result) const {
  if (result.kernel != subject.kernel || result.params != subject.params) return false;
  const Json details = Json::parse(result.details, nullptr, false);
  // A result has the fingerprint of its first step that is not a library function.
  const auto first = std::ranges::find_if(
      launch.functions, [](const Code& code) { return code.compilation() != nullptr; });
  return details.is_object() &&
         details.value("fingerprint", Json()) ==
             (first == launch.functions.end() ? "" : first->compilation()->fingerprint);
}

}  // namespace detail
}  // namespace kjit
