#include "sweep/probe/inputs.hpp"

#include <algorithm>
#include <cstring>

#include "spec/expr/elements.hpp"
#include "spec/plan/buffers.hpp"
#include "sweep/check/buffers.hpp"

namespace kjit::sweep {
namespace {

// Only the start of some inputs is read, since they may be very large.
constexpr std::size_t sample_bytes = 1 << 16;

bool has(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::count(names, name) > 0;
}

Integers decode_integers(std::string_view bytes, ElementType type) {
  Integers values;
  for (const double value : spec::decode_elements(type, bytes))
    values.push_back(static_cast<std::int64_t>(std::clamp(value, -0x1p62, 0x1p62)));
  return values;
}

// Packed weights and the like.
bool are_bits(const spec::Contents& contents, ElementType type, const Integers& extents) {
  const auto [least, greatest] =
      std::ranges::minmax(decode_integers(contents.head(sample_bytes), type));
  return size_of(type) == 1 || least < -1 || greatest > std::ranges::max(extents);
}

bool is_constant(const spec::PlannedBuffer& buffer) {
  if (buffer.element_count() < 2) return false;
  if (!buffer.data) return buffer.spec.fill.kind == FillKind::constant;
  const std::string sample = buffer.data->sample();
  const std::string_view bytes = sample;
  const std::size_t size = size_of(buffer.spec.type);
  return bytes.substr(size) == bytes.substr(0, bytes.size() - size);
}

double first_value(const spec::PlannedBuffer& constant) {
  const ElementType type = constant.spec.type;
  return constant.data ? spec::decode_elements(type, constant.data->head(size_of(type)))[0]
                       : constant.spec.fill.first;
}

// Values of the same sign, and no larger.
Fill fill_in_place_of(double constant) {
  if (constant == 0 || !std::isfinite(constant)) return uniform(0, 1);
  return uniform(std::min(constant / 4, constant), std::max(constant / 4, constant));
}

// One that only the kernel or only its reference takes may follow from another, as packed weights
// do from plain ones.
bool is_one_sided(const spec::Configuration& tuned, const std::string& name) {
  const bool kernel_takes = has(tuned.launch.buffers, name) || has(tuned.setup.buffers, name);
  const bool reference_takes = has(tuned.reference.buffers, name) ||
                               has(tuned.check.buffers, name) || has(tuned.setup.buffers, name) ||
                               declaration_of(*tuned.kernel, name).is_for_functions;
  return kernel_takes != reference_takes;
}

}  // namespace

spec::Data tiled(const std::string& bytes, ElementType type, std::uint64_t count) {
  std::string all;
  all.reserve(count * size_of(type));
  while (all.size() < count * size_of(type))
    all.append(bytes, 0, count * size_of(type) - all.size());
  return spec::as_data(std::move(all));
}

spec::Data encode_integers(const Integers& values, ElementType type) {
  std::string bytes(values.size() * size_of(type), '\0');
  for (std::size_t i = 0; i < values.size(); ++i)
    std::memcpy(&bytes[i * size_of(type)], &values[i], size_of(type));
  return spec::as_data(std::move(bytes));
}

Inputs::Inputs(const spec::Configuration& tuned, FileVersions& files)
    : extents_(extents_of(tuned)) {
  const bool is_computed = !tuned.reference.steps.empty() || tuned.kernel->functions.reference;
  bool are_related = false;
  bool are_integers_related = false;
  for (const auto& [name, planned] : tuned.buffers) {
    if (!planned.is_input() || planned.element_count() == 0) continue;
    Input& input = inputs_[name] = {planned};
    spec::PlannedBuffer& buffer = input.tuned;
    const ElementType type = buffer.spec.type;
    buffer.data = given_contents(buffer.generator, buffer.data, buffer.file, buffer.spec, files);
    const bool is_output_with_gaps = declaration_of(*tuned.kernel, name).role == BufferRole::out;
    const bool follows_others = is_computed && !is_output_with_gaps && is_one_sided(tuned, name);
    are_related |= follows_others && buffer.data;
    // As sorted tokens follow from their routes. For real numbers, see has_related_inputs.
    are_integers_related |= !is_floating(type) && has(tuned.kernel->functions.unread, name);

    // A set-up may add into a buffer, and a kernel into integers such as counters.
    const bool may_be_added_to =
        (has(tuned.setup.buffers, name) && has(tuned.launch.buffers, name)) ||
        (buffer.spec.role == BufferRole::inout && !is_floating(type));
    input.is_constant = is_constant(buffer);
    input.is_kept = declaration_of(*tuned.kernel, name).keeps_fill || buffer.low == buffer.high ||
                    follows_others || (may_be_added_to && input.is_constant);
    input.is_consecutive = buffer.data && !is_floating(type) &&
                           buffer.spec.role == BufferRole::in &&
                           !are_bits(*buffer.data, type, {INT64_MAX}) &&
                           is_consecutive(decode_integers(buffer.data->bytes(), type), extents_);
  }
  for (const std::string& name : given()) {
    if (are_related || (are_integers_related && !is_floating(inputs_.at(name).tuned.spec.type)))
      keep(name);
  }
}

void Inputs::keep(const std::string& name) {
  inputs_.at(name).is_kept = true;
  inputs_.at(name).resized.clear();
}

template <class Test>
std::vector<std::string> Inputs::names_where(Test test) const {
  std::vector<std::string> names;
  for (const auto& [name, input] : inputs_) {
    if (test(input)) names.push_back(name);
  }
  return names;
}

std::vector<std::string> Inputs::replaced() const {
  return names_where(std::mem_fn(&Input::is_replaced));
}

std::vector<std::string> Inputs::constant() const {
  return names_where([](const Input& input) { return input.is_replaced() && input.is_constant; });
}

std::vector<std::string> Inputs::variable() const {
  return names_where([](const Input& input) {
    return !input.is_kept &&
           (is_floating(input.tuned.spec.type) || input.tuned.has_domain() ||
            (!input.tuned.data && input.tuned.spec.fill.kind == FillKind::randint));
  });
}

std::vector<std::string> Inputs::given() const {
  return names_where([](const Input& input) { return input.tuned.data != nullptr; });
}

bool Inputs::has_given_integers() const {
  return std::ranges::any_of(inputs_, [](const auto& entry) {
    const spec::PlannedBuffer& buffer = entry.second.tuned;
    const bool has_valid_values = buffer.has_domain() && !entry.second.is_kept;
    return !is_floating(buffer.spec.type) && !has_valid_values &&
           (buffer.data || entry.second.is_replaced());
  });
}

bool Inputs::has_both_signs(const std::string& name) const {
  const spec::PlannedBuffer& buffer = inputs_.at(name).tuned;
  const Fill& fill = buffer.spec.fill;
  if (!buffer.data)
    return fill.kind == FillKind::normal ? std::abs(fill.first) < fill.second
                                         : fill.first < 0 && fill.second > 0;
  const auto [least, greatest] =
      std::ranges::minmax(spec::decode_elements(buffer.spec.type, buffer.data->head(sample_bytes)));
  return least < 0 && greatest > 0;
}

spec::Data Inputs::other_integers(const Input& input) const {
  const BufferSpec& spec = input.tuned.spec;
  if (input.is_consecutive)
    return encode_integers(shuffled(decode_integers(input.tuned.data->bytes(), spec.type)),
                           spec.type);
  const auto value = static_cast<std::int64_t>(std::min(first_value(input.tuned), 0x1p62));
  return encode_integers(
      in_place_of_constant(value, input.tuned.element_count(), spec.type, extents_), spec.type);
}

spec::Data Inputs::resize(const Input& input, const spec::Data& data, std::uint64_t count,
                          const Integers& extents) const {
  const BufferSpec& spec = input.tuned.spec;
  if (extents == extents_) return data;
  if (input.is_kept && count != input.tuned.element_count()) return nullptr;
  if (is_floating(spec.type) || are_bits(*data, spec.type, extents_))
    return count == input.tuned.element_count()
               ? data
               : tiled(data->head(count * size_of(spec.type)), spec.type, count);
  const Integers given = decode_integers(data->bytes(), spec.type);
  const std::optional<Integers> values = resized(given, count, extents_, extents);
  if (values == given) return data;
  return values && !input.is_kept ? encode_integers(*values, spec.type) : nullptr;
}

bool Inputs::fill(spec::Configuration& configuration) {
  constexpr std::size_t max_remembered = 4;
  const Integers extents = extents_of(configuration);
  for (auto& [name, buffer] : configuration.buffers) {
    const auto found = inputs_.find(name);
    if (found == inputs_.end() || buffer.element_count() == 0) continue;
    Input& input = found->second;
    const bool is_real = is_floating(buffer.spec.type);
    buffer.file.clear();
    buffer.generator = nullptr;
    buffer.data = nullptr;
    if (buffer.has_domain() && !input.is_kept &&
        (input.is_constant || (!is_real && input.tuned.data))) {
      buffer.spec.fill = fill_within_domain(buffer);
    } else if (is_real && input.is_replaced()) {
      buffer.spec.fill = fill_in_place_of(first_value(input.tuned));
    } else if (input.tuned.data || input.is_replaced()) {
      // The same bytes must keep their address, by which the device's copy of them is found.
      if (input.resized.size() > max_remembered) input.resized.clear();
      spec::Data& data = input.resized[{buffer.element_count(), extents}];
      if (!data)
        data = resize(input, input.is_replaced() ? other_integers(input) : input.tuned.data,
                      buffer.element_count(), extents);
      if (!data) return false;
      buffer.data = data;
    }
    // Random indices seldom hit the first or the last place, where special cases are.
    if (const Fill& fill = buffer.spec.fill;
        !buffer.data && !input.is_kept && fill.kind == FillKind::randint && !is_real)
      buffer.variations.push_back(
          {VariationKind::edges, 1.0 / 16, fill.first, fill.second - 1, buffer.spec.seed});
  }
  return true;
}

}  // namespace kjit::sweep
