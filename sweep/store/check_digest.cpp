#include "sweep/store/check_digest.hpp"

#include <fmt/core.h>

#include "spec/plan/keys.hpp"

namespace kjit::sweep {

std::string check_digest(const spec::Configuration& configuration, FileVersions& files) {
  std::string text = compiled_digest(configuration, configuration.reference);
  for (const Code& code : configuration.reference.functions) {
    if (code.compilation() == nullptr) text += spec::key_of(code);
  }
  for (const auto& [name, output] : configuration.compared) {
    if (!output.data)
      text += fmt::format("{} {} {}{};", name, spec::key_of(output.tolerance),
                          files.digest_of_tensor(output.file), spec::key_of(output.generator));
  }
  for (const auto& [name, buffer] : configuration.buffers) {
    const Fill& fill = buffer.spec.fill;
    text += fmt::format("{} {}({},{}) {}{};", name, to_string(fill.kind), fill.first, fill.second,
                        files.digest_of_tensor(buffer.file), spec::key_of(buffer.generator));
  }
  return spec::digest(text);
}

}  // namespace kjit::sweep
