#include "python/binding/tensors.hpp"

#include <fmt/core.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <map>

#include "python/binding/dlpack.hpp"
#include "spec/expr/elements.hpp"

namespace kjit::python {

// How to reach the tensors of one Python type.
struct Framework {
  nb::object type;                      // held, so that no other type gets its address
  nb::object adapter;                   // a kjit._frameworks.Framework
  int rank;                             // the highest in a launch leads it
  const dlpack::ExchangeApi* exchange;  // if set, reading a tensor needs no Python call
};

namespace {

nb::object frameworks() { return nb::module_::import_("kjit._frameworks"); }

const dlpack::ExchangeApi* exchange_api_of(nb::handle type) {
  const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  constexpr const char* name = "dlpack_exchange_api";
  if (PyCapsule_IsValid(capsule.ptr(), name) == 0) return nullptr;
  const auto* api =
      static_cast<const dlpack::ExchangeApi*>(PyCapsule_GetPointer(capsule.ptr(), name));
  while (api != nullptr && api->version.major != 1) api = api->older;
  return api != nullptr && api->view != nullptr ? api : nullptr;
}

const Framework* framework_of(nb::handle object) {
  static auto* const known = new std::map<PyObject*, Framework>;  // it outlives the interpreter
  const nb::handle type = object.type();
  if (const auto found = known->find(type.ptr()); found != known->end()) return &found->second;
  if (!nb::cast<bool>(frameworks().attr("is_tensor")(object))) return nullptr;
  const nb::object adapter = frameworks().attr("framework_of")(object);
  const Framework framework{nb::borrow(type), adapter, nb::cast<int>(adapter.attr("rank")),
                            exchange_api_of(type)};
  return &known->emplace(type.ptr(), framework).first->second;
}

std::optional<ElementType> type_of(const dlpack::Tensor& tensor) {
  using Code = dlpack::TypeCode;
  constexpr std::array<std::pair<Code, ElementType>, 16> types{
      {{Code::floating, ElementType::f32},
       {Code::bfloat, ElementType::bf16},
       {Code::floating, ElementType::f16},
       {Code::floating, ElementType::f64},
       {Code::e4m3, ElementType::f8e4m3},
       {Code::e5m2, ElementType::f8e5m2},
       {Code::e4m3fnuz, ElementType::f8e4m3fnuz},
       {Code::boolean, ElementType::u8},
       {Code::signed_integer, ElementType::i8},
       {Code::signed_integer, ElementType::i16},
       {Code::signed_integer, ElementType::i32},
       {Code::signed_integer, ElementType::i64},
       {Code::unsigned_integer, ElementType::u8},
       {Code::unsigned_integer, ElementType::u16},
       {Code::unsigned_integer, ElementType::u32},
       {Code::unsigned_integer, ElementType::u64}}};
  for (const auto& [code, type] : types) {
    if (code == tensor.type_code && 8 * size_of(type) == tensor.bits && tensor.lanes == 1)
      return type;
  }
  return std::nullopt;
}

Place place_of(const dlpack::Tensor& tensor, std::string_view name) {
  using Type = dlpack::DeviceType;
  const Type type = tensor.device_type;
  if (type == Type::cuda || type == Type::cuda_managed) return {Backend::cuda, tensor.device_index};
  if (type == Type::rocm) return {Backend::hip, tensor.device_index};
  if (type == Type::cpu || type == Type::cuda_host || type == Type::rocm_host)
    return {Backend::host, 0};
  reject("'{}' should be on the CPU, or on a CUDA or ROCm GPU", name);
}

bool is_row_major(const ShortList<std::int64_t>& sizes, const std::int64_t* strides,
                  std::int64_t unit) {
  if (strides == nullptr || std::ranges::count(sizes, 0) > 0) return true;
  for (std::size_t axis = sizes.size(); axis-- > 0; unit *= sizes[axis]) {
    if (sizes[axis] != 1 && strides[axis] != unit) return false;
  }
  return true;
}

void read_view(Tensor& tensor, const dlpack::Tensor& view) {
  tensor.address = runtime::as_address(view.data) + view.offset_bytes;
  tensor.place = place_of(view, tensor.name);
  tensor.type = type_of(view);
  tensor.sizes.assign(view.sizes, view.sizes + view.rank);
  tensor.is_contiguous = is_row_major(tensor.sizes, view.strides, 1);
}

// The capsule is never consumed, so it releases the tensor when it is destroyed.
void read_capsule(Tensor& tensor, nb::capsule capsule) {
  if (std::string_view(capsule.name()) == "dltensor") {
    read_view(tensor, *static_cast<const dlpack::Tensor*>(capsule.data()));
  } else {
    const auto& versioned = *static_cast<const dlpack::VersionedTensor*>(capsule.data());
    if (versioned.version.major != 1)
      reject("'{}' needs DLPack {}", tensor.name, versioned.version.major);
    read_view(tensor, versioned.tensor);
    tensor.is_read_only = (versioned.flags & dlpack::VersionedTensor::read_only) != 0;
  }
  tensor.capsule = std::move(capsule);
}

// From a kjit._frameworks.ArrayInterface.
void read_interface(Tensor& tensor, nb::handle interface, runtime::Stream stream) {
  using Sizes = std::vector<std::int64_t>;
  const auto [address, is_read_only, is_on_gpu, type, item_bytes, sizes, strides, own_stream] =
      nb::cast<std::tuple<runtime::Address, bool, bool, std::string, std::int64_t, Sizes,
                          std::optional<Sizes>, runtime::Address>>(interface);
  tensor.address = address;
  tensor.is_read_only = is_read_only;
  tensor.place = is_on_gpu ? Place{Backend::cuda} : Place{Backend::host, 0};
  tensor.type = spec::parse_element_type(type);
  tensor.sizes.assign(sizes.begin(), sizes.end());
  tensor.is_contiguous = !strides || (strides->size() == sizes.size() &&
                                      is_row_major(tensor.sizes, strides->data(), item_bytes));
  if (own_stream == 0 || own_stream == std::max<runtime::Address>(runtime::as_address(stream), 1))
    return;
  const nb::gil_scoped_release waiting;
  runtime::synchronize(Backend::cuda, runtime::as_pointer(own_stream));
}

[[noreturn]] void reject_unreadable(const Tensor& tensor, const nb::python_error& error) {
  if (!error.matches(PyExc_Exception)) throw error;
  const std::string cause = nb::str(error.value()).c_str();
  reject("'{}' cannot be read as a tensor: {}", tensor.name, cause.substr(0, cause.find('\n')));
}

void read_exported(Tensor& tensor, runtime::Stream stream) try {
  const nb::object exported =
      tensor.framework->adapter.attr("export")(tensor.object, runtime::as_address(stream));
  if (nb::isinstance<nb::capsule>(exported)) {
    read_capsule(tensor, nb::borrow<nb::capsule>(exported));
  } else {
    read_interface(tensor, exported, stream);
  }
  tensor.is_read_only =
      tensor.is_read_only || nb::cast<bool>(tensor.framework->adapter.attr("is_immutable"));
} catch (const nb::python_error& error) {
  reject_unreadable(tensor, error);
}

dlpack::Tensor read_directly(Tensor& tensor) {
  dlpack::Tensor view{};
  if (tensor.framework->exchange->view(tensor.object.ptr(), &view) != 0)
    reject_unreadable(tensor, nb::python_error());
  read_view(tensor, view);
  return view;
}

// Returns the current stream of the tensor's framework.
runtime::Stream read_lead(Tensor& tensor) {
  const Framework& framework = *tensor.framework;
  runtime::Stream stream = nullptr;
  if (framework.exchange == nullptr) {
    stream = runtime::as_pointer(
        nb::cast<runtime::Address>(framework.adapter.attr("stream")(tensor.object)));
    read_exported(tensor, stream);
    return stream;
  }
  const dlpack::Tensor view = read_directly(tensor);
  if (tensor.place.backend != Backend::host &&
      framework.exchange->current_stream(view.device_type, view.device_index, &stream) != 0)
    throw nb::python_error();
  return stream;
}

// Exporting a tensor of another framework makes `stream` wait for it.
void read_follower(Tensor& tensor, const Tensor& lead, runtime::Stream stream) {
  if (tensor.framework->exchange != nullptr &&
      tensor.framework->adapter.is(lead.framework->adapter)) {
    read_directly(tensor);
  } else {
    read_exported(tensor, stream);
  }
}

}  // namespace

std::string Place::text() const {
  if (backend == Backend::host) return "the CPU";
  return fmt::format("{}{}", to_string(backend), index == current ? "" : fmt::format(":{}", index));
}

void Tensor::require_writable() const {
  if (is_read_only) reject("'{}' is read-only, but the kernel writes to it", name);
}

bool Tensors::add(std::string_view name, nb::handle object) {
  const Framework* framework = framework_of(object);
  if (framework == nullptr) return false;
  if (!tensors_.empty() && framework->rank > tensors_[lead_].framework->rank)
    lead_ = tensors_.size();
  tensors_.emplace_back(name, object, framework);
  return true;
}

void Tensors::read() {
  if (tensors_.empty()) return;
  const Tensor& lead = tensors_[lead_];
  stream_ = read_lead(tensors_[lead_]);
  place_ = lead.place;
  for (Tensor& tensor : tensors_) {
    if (&tensor != &lead) read_follower(tensor, lead, stream_);
    if (!tensor.place.is_same(place_))
      reject("'{}' is on {}, but '{}' is on {}", tensor.name, tensor.place.text(), lead.name,
             place_.text());
    if (!tensor.is_contiguous)
      reject("'{}' has strides, but should be contiguous in row-major order", tensor.name);
    if (place_.index == Place::current) place_ = tensor.place;
  }
}

void Tensors::use_default_stream(Backend backend) {
  place_ = {backend};
  if (backend != Backend::host)
    stream_ =
        runtime::as_pointer(nb::cast<runtime::Address>(frameworks().attr("default_stream")()));
}

Tensors::Allocated Tensors::allocate(std::string_view name, nb::handle shape, nb::handle type,
                                     bool zeroed) const {
  const Tensor& lead = tensors_.at(lead_);
  nb::object object = lead.framework->adapter.attr("allocate")(lead.object, shape, type, zeroed);
  if (object.is_none())
    reject("kjit cannot allocate '{}' in the framework of '{}'; pass it", name, lead.name);
  Tensor tensor{name, object, framework_of(object)};
  read_follower(tensor, lead, stream_);
  return {std::move(object), tensor.address};
}

}  // namespace kjit::python
