#include "op/evidence_json.hpp"

#include "spec/expr/settings_json.hpp"

namespace kjit::op {

Json to_json(const ReferenceCase& stored) {
  return {{"shape", to_json(stored.shape)}, {"inputs", stored.inputs}, {"answer", stored.answer}};
}

ReferenceCase reference_case_from_json(const Json& object) {
  return {spec::settings_from_json(object.at("shape")), object.at("inputs"), object.at("answer")};
}

Json to_json(const Evidence& evidence) {
  Json object{{"key", evidence.key},
              {"machine_code", evidence.machine_code},
              {"probes", evidence.probes},
              {"modes", evidence.modes},
              {"unused", evidence.unused},
              {"unbounded", evidence.unbounded},
              {"count_limits", evidence.count_limits},
              {"alignment", evidence.alignment},
              // The long lists go last, since a parser copies the members as an object grows.
              {"data_shapes", Json::array()},
              {"passed", Json::array()},
              {"failed", Json::array()}};
  for (const auto& [shape, failure] : evidence.shapes) {
    if (failure.empty()) {
      object["passed"].push_back(to_json(shape));
    } else {
      object["failed"].push_back({{"shape", to_json(shape)}, {"message", failure}});
    }
  }
  for (const spec::Settings& shape : evidence.data_shapes)
    object["data_shapes"].push_back(to_json(shape));
  if (!evidence.reference_case.inputs.empty())
    object["reference_case"] = to_json(evidence.reference_case);
  return object;
}

Evidence evidence_from_json(const Json& object) {
  Evidence evidence{.key = object.at("key"),
                    .machine_code = object.at("machine_code"),
                    .modes = object.at("modes"),
                    .unused = object.at("unused"),
                    .unbounded = object.at("unbounded"),
                    .probes = object.at("probes"),
                    .count_limits = object.at("count_limits"),
                    .alignment = object.at("alignment")};
  for (const Json& shape : object.at("passed"))
    evidence.shapes.push_back({spec::settings_from_json(shape)});
  for (const Json& failed : object.at("failed"))
    evidence.shapes.push_back({spec::settings_from_json(failed.at("shape")), failed.at("message")});
  for (const Json& shape : object.at("data_shapes"))
    evidence.data_shapes.push_back(spec::settings_from_json(shape));
  if (object.contains("reference_case"))
    evidence.reference_case = reference_case_from_json(object.at("reference_case"));
  return evidence;
}

}  // namespace kjit::op
