#include "sweep/check/buffers.hpp"

#include <utility>

#include "spec/data/tensor_file.hpp"
#include "spec/expr/elements.hpp"
#include "sweep/compile/compiled_kernels.hpp"

namespace kjit::sweep {
namespace {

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

// No configuration is to blame for a damaged file.
std::string read_or_end_sweep(const std::string& file, ElementType type) try {
  return spec::read_tensor(file, type);
} catch (const Error& error) {
  throw Error(error.code() == ErrorCode::invalid_argument ? ErrorCode::storage : error.code(),
              error.what());
}

class BufferInPlace final : public spec::Contents {
 public:
  explicit BufferInPlace(AnyBuffer buffer)
      : Contents(buffer.spec().size_bytes()), buffer_(std::move(buffer)) {}

  std::string share() const override { return buffer_.share(); }

 private:
  std::string read(std::uint64_t first, std::uint64_t count) const override {
    std::string part(count, '\0');
    buffer_.download_range(part.data(), first, count);
    return part;
  }

  AnyBuffer buffer_;
};

}  // namespace

std::string contents_of(const AnyBuffer& buffer) {
  std::string bytes(buffer.spec().size_bytes(), '\0');
  buffer.download_bytes(bytes.data(), bytes.size());
  return bytes;
}

spec::Tensor tensor_of(const spec::PlannedBuffer& planned, const AnyBuffer& buffer) {
  const ElementType type = planned.spec.type;
  if (!planned.is_view() && planned.spec.size_bytes() >= spec::Contents::min_bytes_in_place)
    return {type, planned.sizes(), std::make_shared<BufferInPlace>(buffer)};
  std::string bytes = contents_of(buffer);
  if (planned.is_view()) bytes = spec::gather(bytes, planned.shape, planned.strides, size_of(type));
  return {type, planned.sizes(), spec::as_data(std::move(bytes))};
}

void upload(const spec::Contents& contents, const AnyBuffer& buffer) {
  if (contents.is_in_place() && contents.size() == buffer.spec().size_bytes() &&
      contents.copy_to_shared(buffer.share()))
    return;
  buffer.upload_bytes(contents.bytes().data(), contents.size());
}

void upload_elements(const spec::PlannedBuffer& planned, const spec::Contents& contents,
                     AnyBuffer& buffer) {
  if (!planned.is_view()) return upload(contents, buffer);
  const std::string& elements = contents.bytes();
  if (elements.empty()) return;
  // The gaps get the same kind of values, which a kernel that ignores a stride must not find in
  // place.
  const std::size_t width = size_of(planned.spec.type);
  std::string span = elements.substr(width);
  while (span.size() < planned.spec.size_bytes()) span += elements;
  span.resize(planned.spec.size_bytes());
  spec::scatter(elements, planned.shape, planned.strides, width, span);
  buffer.upload_bytes(span.data(), span.size());
}

OutputValues::Fetch elements_of(const AnyBuffer& buffer) {
  return [buffer](std::uint64_t first, std::uint64_t count) {
    const ElementType type = buffer.spec().type;
    std::string bytes(count * size_of(type), '\0');
    buffer.download_range(bytes.data(), first * size_of(type), bytes.size());
    return spec::decode_elements(type, bytes);
  };
}

spec::Data given_contents(const spec::Expression* generator, const spec::Data& data,
                          const std::string& file, const BufferSpec& spec, FileVersions& files) {
  if (generator != nullptr) return spec::as_data(generate(*generator, spec));
  if (data || file.empty()) return data;
  files.confirm_tensor(file);
  spec::Data contents = spec::as_data(read_or_end_sweep(file, spec.type));
  files.confirm_tensor(file);
  return contents;
}

void add_buffers(Device& device, const spec::Configuration& configuration, const LaunchPlan& plan,
                 Buffers& buffers, const std::function<AnyBuffer(const std::string& name)>& make) {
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

Launch bind_plan(const LaunchPlan& plan, const Buffers& buffers, CompiledKernels& kernels) {
  const auto buffer = [&](LaunchPlan::Id id) { return buffers.at(plan.buffers.at(id)); };
  Launch launch{.label = plan.functions.at(0).entry};
  for (const LaunchPlan::Step& planned : plan.steps) {
    Step& step =
        launch.steps.emplace_back(Step{kernels.kernel(plan.code_of(planned)), planned.geometry});
    for (const auto& [bytes, references] : planned.arguments) {
      Argument& argument = step.arguments.emplace_back(Argument{bytes});
      for (const auto& [id, position, offset_bytes, map] : references) {
        argument.references.push_back(
            {buffer(id), position, offset_bytes / size_of(buffer(id).spec().type), map});
      }
    }
    for (const auto& [name, id] : planned.symbols) step.symbols.emplace_back(name, buffer(id));
    for (const LaunchPlan::Id id : planned.early) step.early.push_back(buffer(id));
    for (const LaunchPlan::Id id : planned.zeroed) step.zeroed.push_back(buffer(id));
  }
  return launch;
}

}  // namespace kjit::sweep
