#include "client/sweep/catalog.hpp"

#include <algorithm>
#include <charconv>

#include "base/text.hpp"

namespace kjit::sweep {

void Catalog::announce(const Code& code) {
  const auto [place, added] = kernels_.try_emplace(describe(code));
  if (!added) return;
  if (code.library.empty()) {
    announced_.push_back(code);
  } else {
    place->second = Kernel::library(code.library, code.variant.entry);
  }
}

void Catalog::announce(const Configuration& configuration) {
  for (const Steps* steps :
       {&configuration.setup, &configuration.reference, &configuration.steps}) {
    for (const StepRecipe& step : *steps) announce(step.code);
  }
}

void Catalog::submit() {
  std::vector<std::vector<Code>> programs;
  std::map<std::string, std::size_t> places;
  for (Code& code : std::exchange(announced_, {})) {
    const auto [place, added] = places.try_emplace(describe_program(code), programs.size());
    if (added) programs.emplace_back();
    programs[place->second].push_back(std::move(code));
  }
  for (const std::vector<Code>& codes : programs) {
    const Code& first = codes[0];
    if (!sources_.contains(first.source))
      sources_.emplace(first.source, Source::text(Source::file(first.source).read(), first.source));
    std::vector<Variant> variants;
    variants.reserve(codes.size());
    for (const Code& code : codes) variants.push_back(code.variant);
    const std::vector<Kernel> kernels =
        client_.compile_all(sources_.at(first.source), variants,
                            first.backend == target_.backend ? target_ : Target{first.backend},
                            {.include_dirs = first.include_dirs, .flags = first.flags});
    for (std::size_t i = 0; i < codes.size(); ++i) kernels_[describe(codes[i])] = kernels[i];
  }
}

Kernel Catalog::kernel(const Code& code) {
  announce(code);
  submit();
  return kernels_.at(describe(code)).value();
}

// kjit_constant<-3> is lowered as _Z13kjit_constantILxn3EEvv.
std::int64_t Catalog::constant(const Code& code) {
  const std::string name = kernel(code).info().lowered_name;
  const std::string digits = replace_all(name.substr(name.rfind("ILx") + 3), "n", "-");
  std::int64_t value = 0;
  if (std::from_chars(digits.data(), digits.data() + digits.size(), value).ec != std::errc()) {
    throw Error(ErrorCode::internal, "cannot read a constant from " + name);
  }
  return value;
}

bool Catalog::is_ready(const Configuration& configuration) {
  for (const Steps* steps :
       {&configuration.setup, &configuration.reference, &configuration.steps}) {
    if (!std::all_of(steps->begin(), steps->end(),
                     [&](const StepRecipe& step) { return kernel(step.code).ready(); }))
      return false;
  }
  return true;
}

Catalog::Counts Catalog::counts() {
  submit();
  Counts counts;
  for (const auto& [key, kernel] : kernels_) {
    const KernelInfo& info = kernel.value().outcome();
    if (info.fingerprint.empty() || kernel.value().entry().starts_with("kjit_constant<")) continue;
    ++(info.cache_hit ? counts.cache_hits : counts.compiled);
    if (key.starts_with(to_string(target_.backend))) counts.compiler = info.compiler;
    if (!info.warning.empty() && counts.warnings.empty()) counts.warnings.push_back(info.warning);
  }
  return counts;
}

}  // namespace kjit::sweep
