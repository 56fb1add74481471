#include "python/binding/contents.hpp"

#include "python/binding/arguments.hpp"
#include "runtime/cuda/sharing.hpp"

namespace kjit::python {
namespace {

using runtime::cuda::Direction;

// Any thread may use it.
class TensorInPlace final : public spec::Contents {
 public:
  TensorInPlace(const Tensor& tensor, std::uint64_t size, runtime::Stream stream)
      : Contents(size),
        owner_(share_with_threads(
            nb::make_tuple(tensor.object, tensor.capsule ? tensor.capsule : nb::none()))),
        address_(tensor.address),
        place_(tensor.place) {
    const WithoutGil waiting;
    const runtime::Owned device = place_.make_current();
    place_.index =
        static_cast<int>(runtime::use_current_context(place_.backend)->driver().device().index);
    runtime::synchronize(place_.backend, stream);
  }

  bool copy_to_shared(const std::string& handle) const override {
    const runtime::Owned device = place_.make_current();
    return place_.backend == Backend::cuda &&
           runtime::cuda::copy_shared(Direction::to_shared, {address_, size()}, handle, nullptr);
  }

 private:
  std::string read(std::uint64_t first, std::uint64_t count) const override {
    const runtime::Owned device = place_.make_current();
    return runtime::download(place_.backend, address_ + first, count, nullptr);
  }

  std::shared_ptr<PyObject> owner_;
  runtime::Address address_;
  Place place_;
};

spec::Data contents_of(const Tensors& alone, const op::TensorShape& shape) {
  const Tensor& tensor = alone.all()[0];
  const std::size_t width = size_of(shape.type);
  const std::size_t span = width * spec::span_of(shape.sizes, shape.strides);
  if (span >= spec::Contents::min_bytes_in_place && tensor.strides.empty())
    return std::make_shared<TensorInPlace>(tensor, span, alone.stream());
  if (span == 0) return spec::as_data("");
  const WithoutGil waiting;
  const runtime::Owned device = tensor.place.make_current();
  std::string bytes = runtime::download(tensor.place.backend, tensor.address, span, alone.stream());
  return spec::as_data(tensor.strides.empty()
                           ? std::move(bytes)
                           : spec::gather(bytes, shape.sizes, shape.strides, width));
}

// A worker's buffer must be freed by the sweep's thread, and Python may keep an object for ever.
struct Lent {
  spec::Data get() const {
    spec::Data data = weak.lock();
    if (!data) reject("the tensor's contents are gone");
    return data;
  }

  std::weak_ptr<const spec::Contents> weak;
};

bool copy_to_tensor(const Lent& lent, nb::handle object) {
  Tensors alone;
  alone.add("the copy", object);
  alone.read();
  const spec::Data data = lent.get();
  const WithoutGil waiting;
  const runtime::Owned device = alone.place().make_current();
  return alone.place().backend == Backend::cuda &&
         runtime::cuda::copy_shared(Direction::from_shared, {alone.all()[0].address, data->size()},
                                    data->share(), alone.stream());
}

}  // namespace

std::map<std::string, spec::Data> contents_of(const op::ShapeRules& rules,
                                              const sweep::Settings& shape,
                                              const nb::dict& tensors) {
  std::map<std::string, spec::Data> all;
  for (const auto& [name, object] : tensors) {
    nb::dict alone;  // a reference may give its result on another device
    alone[name] = object;
    const Arguments arguments(rules, alone);
    const op::TensorShape given = arguments.shapes().at(0);
    rules.infer({{given.buffer, given.type, given.sizes}}, shape);
    all[given.buffer] = contents_of(arguments.tensors, given);
  }
  return all;
}

nb::object lend(const spec::Data& data) { return nb::cast(Lent{data}); }

void define_contents(nb::module_& module) {
  nb::class_<Lent>(module, "Contents")
      .def_prop_ro("is_in_place", [](const Lent& lent) { return lent.get()->is_in_place(); })
      .def("copy_to", &copy_to_tensor)
      .def("bytes", [](const Lent& lent) {
        const spec::Data data = lent.get();
        return nb::bytearray(data->bytes().data(), data->size());
      });
}

}  // namespace kjit::python
