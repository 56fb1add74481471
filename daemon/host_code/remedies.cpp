#include "daemon/host_code/remedies.hpp"

#include <algorithm>
#include <map>
#include <optional>

#include "daemon/host_code/symptoms.hpp"

namespace kjit::host_code {
namespace {

using Remedies = std::vector<Remedy>;
using Symptoms = std::vector<Symptom>;
using Scope = Stripper::Scope;

// A header with this many errors and no device code belongs to a host library, such as fmt.
constexpr std::size_t min_host_library_errors = 8;

Symptoms symptoms_in(std::string_view log, const AdaptedProgram& program) {
  Symptoms symptoms;
  for (const compile::Diagnostic& error : compile::errors_in(log)) {
    for (Place& place : symptoms.emplace_back(error).places)
      place.file = program.name_of(place.file);
  }
  return symptoms;
}

// A file with an error loses its host code. One that cannot be edited is left out.
Remedies for_failing_files(const AdaptedProgram& program, const Symptoms& symptoms) {
  Remedies remedies;
  std::map<std::string, std::size_t> errors_by_file;
  const auto is_editable = [&](const Place& place) { return program.stripper().knows(place.file); };
  for (const Symptom& symptom : symptoms) {
    if (symptom.places.empty()) continue;
    for (const Place& place : symptom.places) remedies.emplace_back(RemoveHostCode{place.file});
    const std::string& file = symptom.places[0].file;
    if (++errors_by_file[file] == min_host_library_errors && !program.is_launcher() &&
        !program.headers().is_torch_file(file))
      remedies.emplace_back(RemoveHostLibrary{file});
    if (symptom.is_missing_header || std::ranges::any_of(symptom.places, is_editable)) continue;
    if (std::optional<std::string> header = program.headers().toolkit_header_leading_to(file))
      remedies.emplace_back(LeaveOutHeader{*header});
  }
  return remedies;
}

// An error of the assembler or the linker may come from any file.
Remedies for_errors_without_a_place(const AdaptedProgram& program, const Symptoms& symptoms) {
  if (!std::ranges::all_of(symptoms, [](const Symptom& one) { return one.places.empty(); }))
    return {};
  Remedies remedies;
  for (const auto& [name, text] : program.own()) remedies.emplace_back(RemoveHostCode{name});
  return remedies;
}

// These headers are slow to read, so only a program that needs one gets it.
Remedies for_missing_headers(const AdaptedProgram& program, const Symptoms& symptoms) {
  if (symptoms.empty()) return {};
  Remedies remedies{AddTorchTypes{}};
  if (program.backend() != Backend::cuda) return remedies;
  if (std::ranges::any_of(symptoms, &Symptom::needs_std))
    remedies.emplace_back(AddHeader{.name = "kjit/cuda_std.h", .comes_first = true});
  if (std::ranges::any_of(symptoms, &Symptom::needs_runtime))
    remedies.emplace_back(AddHeader{"kjit/device_runtime.h"});
  return remedies;
}

// PyTorch's build passes these options, so an extension may rely on them.
Remedies for_missing_options(const AdaptedProgram& program, const Symptoms& symptoms) {
  Remedies remedies;
  if (std::ranges::any_of(symptoms, &Symptom::needs_cxx20)) remedies.emplace_back(UseCxx20{});
  if (std::ranges::any_of(symptoms, &Symptom::is_ambiguous_builtin) &&
      program.headers().has_read_torch_file())
    remedies.emplace_back(DisableHalfOperators{});
  return remedies;
}

// An overload for one of PyTorch's types that was left out can never be the one that is called.
Scope widest_scope(const AdaptedProgram& program, const Symptom& symptom, const Place& place) {
  const bool lacks_type =
      program.headers().is_torch_file(place.file) || symptom.is_missing_from_torch;
  return lacks_type && !symptom.is_in_instantiation ? Scope::overloads : Scope::unneeded;
}

// Those that removing host code, or part of PyTorch, will not answer.
Symptoms in_needed_code(const AdaptedProgram& program, Symptoms symptoms) {
  const Stripper& stripper = program.stripper();
  std::erase_if(symptoms, [&](const Symptom& symptom) {
    return std::ranges::any_of(symptom.places, [&](const Place& place) {
      return stripper.is_removed(place) || stripper.can_remove(place, Scope::host_code) ||
             (program.headers().is_torch_file(place.file) &&
              stripper.can_remove(place, widest_scope(program, symptom, place)));
    });
  });
  return symptoms;
}

// An unknown name that was never removed is the user's own mistake.
bool may_follow_from_removal(const Stripper& stripper, const Symptom& symptom) {
  if (!symptom.is_unknown_name) return stripper.has_removed_anything();
  return std::ranges::any_of(symptom.quoted_names,
                             [&](const std::string& name) { return stripper.has_removed(name); });
}

// The outermost place is tried first, since an instantiation may fail where its template is sound.
Remedies for_failing_declaration(const AdaptedProgram& program, const Symptom& symptom,
                                 bool may_remove_device_code) {
  const Stripper& stripper = program.stripper();
  const auto is_removed = [&](const Place& place) { return stripper.is_removed(place); };
  if (std::ranges::any_of(symptom.places, is_removed)) return {};
  for (auto place = symptom.places.rbegin(); place != symptom.places.rend(); ++place) {
    const bool is_torch = program.headers().is_torch_file(place->file);
    if (symptom.is_failed_assertion && !is_torch) break;
    const Scope scope = may_remove_device_code || is_torch ? widest_scope(program, symptom, *place)
                                                           : Scope::host_code;
    if (stripper.can_remove(*place, scope))
      return {RemoveDeclaration{*place, scope, symptom.heading}};
  }
  return {};
}

void apply_all(AdaptedProgram& program, const Remedies& remedies) {
  for (const Remedy& remedy : remedies) program.apply(remedy);
}

void remove_host_code(AdaptedProgram& program, const Symptoms& symptoms) {
  const Remedies remedies = for_failing_files(program, symptoms);
  apply_all(program, remedies);
  // The source's own host code may use what has gone.
  const bool loses_header = std::ranges::any_of(
      remedies, [](const Remedy& one) { return std::holds_alternative<LeaveOutHeader>(one); });
  if (loses_header || program.stripper().has_removed_anything())
    program.apply(RemoveHostCode{AdaptedProgram::source_name});
}

// Device code goes only if nothing milder was found, and if it may fail for want of what kjit left
// out.
void remove_failing_declarations(AdaptedProgram& program, const Symptoms& symptoms) {
  const bool has_milder_remedy = program.has_changed();
  const bool lacks_headers = !program.headers().left_out().empty();
  for (const Symptom& symptom : symptoms) {
    if (has_milder_remedy && symptom.is_in_instantiation) continue;
    const bool may_remove_device_code =
        !has_milder_remedy &&
        (lacks_headers || may_follow_from_removal(program.stripper(), symptom));
    apply_all(program, for_failing_declaration(program, symptom, may_remove_device_code));
  }
}

}  // namespace

// The mildest remedies come first, because one error often causes others.
void apply_remedies(AdaptedProgram& program, std::string_view log) {
  const Symptoms symptoms = symptoms_in(log, program);
  if (!program.strips()) return apply_all(program, for_missing_options(program, symptoms));

  program.outline_files();
  const bool is_first_failure = !program.has_header(add_implicit_header.name);
  if (is_first_failure) apply_all(program, for_errors_without_a_place(program, symptoms));
  remove_host_code(program, symptoms);
  const Symptoms remaining = in_needed_code(program, symptoms);

  // Most of a first compile's errors only follow from the lack of this header.
  if (is_first_failure) {
    program.apply(add_implicit_header);
    if (std::ranges::any_of(remaining, &Symptom::names_torch)) program.apply(AddTorchTypes{});
    return;
  }

  apply_all(program, for_missing_headers(program, remaining));
  apply_all(program, for_missing_options(program, remaining));
  remove_failing_declarations(program, symptoms);
  if (program.has_changed()) return;

  // The last errors must be about the user's own text, and not about what was removed from it.
  for (const Symptom& symptom : symptoms) {
    for (const std::string& name : symptom.suspects) program.apply(RestoreDeclarations{name});
  }
}

}  // namespace kjit::host_code
