#pragma once

#include <flatbuffers/flatbuffers.h>

#include <boost/preprocessor/seq/for_each.hpp>
#include <boost/preprocessor/variadic/to_seq.hpp>
#include <chrono>
#include <cstring>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "base/text.hpp"
#include "kjit/error.hpp"

// Binds a plain struct to the FlatBuffers table of the same name, given one list of its fields. The
// list must name every member of the struct and only fields of the table, or it does not compile.
// Only codec.cpp includes this, so the generated header is compiled once.
namespace kjit::protocol {

using Builder = flatbuffers::FlatBufferBuilder;

template <class T>
struct Binding;

template <class T, template <class...> class Template>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_a<Template<Arguments...>, Template> = true;

// `Field` is what the generated accessor returns.
template <class Field, class T>
auto pack(Builder& builder, const T& value) {
  if constexpr (is_a<T, std::chrono::duration>) {
    return Field{value.count()};
  } else if constexpr (std::is_enum_v<T>) {
    return static_cast<Field>(value);
  } else if constexpr (std::is_arithmetic_v<T>) {
    return Field{value};
  } else if constexpr (std::is_same_v<T, std::string>) {
    if constexpr (std::is_same_v<Field, const flatbuffers::String*>) {
      return value.empty() ? 0 : builder.CreateString(value);
    } else {
      return builder.CreateVector(reinterpret_cast<const std::uint8_t*>(value.data()),
                                  value.size());
    }
  } else if constexpr (is_a<T, std::optional>) {
    return value ? pack<Field>(builder, *value) : 0;
  } else if constexpr (!is_a<T, std::vector>) {
    return Binding<T>::pack(builder, value);
  } else if constexpr (std::is_arithmetic_v<typename T::value_type>) {
    return value.empty() ? 0 : builder.CreateVector(value);
  } else if constexpr (std::is_same_v<typename T::value_type, std::string>) {
    return value.empty() ? 0 : builder.CreateVectorOfStrings(value);
  } else {
    using Item = Binding<typename T::value_type>;
    std::vector<flatbuffers::Offset<typename Item::Table>> items;
    items.reserve(value.size());
    for (const auto& item : value) items.push_back(Item::pack(builder, item));
    return value.empty() ? 0 : builder.CreateVector(items);
  }
}

// Limits the strings and vectors unpacked from a frame to the size of the frame. FlatBuffers lets
// many offsets point to the same data, so a small frame could otherwise unpack to terabytes.
class ByteBudget {
 public:
  explicit ByteBudget(std::size_t frame_bytes) : bytes_(frame_bytes) {}

  void spend(std::size_t bytes) {
    if (bytes > bytes_)
      throw Error(ErrorCode::invalid_argument,
                  "received a message that holds more than its own size");
    bytes_ -= bytes;
  }

 private:
  std::size_t bytes_;
};

// Numbers are read with memcpy, because the verifier checks the alignment of a vector's length but
// not that of its 8-byte items.
template <class Item>
auto item_of(const flatbuffers::Vector<Item>& items, flatbuffers::uoffset_t index) {
  if constexpr (std::is_arithmetic_v<Item>) {
    Item item;
    std::memcpy(&item, items.Data() + index * sizeof item, sizeof item);
    return flatbuffers::EndianScalar(item);
  } else {
    return items.Get(index);
  }
}

template <class Field, class T>
void unpack(Field field, T& value, ByteBudget& byte_budget) {
  if constexpr (std::is_enum_v<T>) {
    if (field <= Field::MAX) {
      value = static_cast<T>(field);
    } else if constexpr (std::is_same_v<T, ErrorCode>) {
      value = ErrorCode::internal;  // an unknown code; the message still says what went wrong
    } else {
      throw Error(ErrorCode::version_mismatch, "a message holds a value from a newer kjit");
    }
  } else if constexpr (!std::is_pointer_v<Field>) {
    value = T{field};
  } else if (field == nullptr) {
    return;
  } else if constexpr (std::is_same_v<T, std::string>) {
    byte_budget.spend(field->size());
    value.assign(reinterpret_cast<const char*>(field->Data()), field->size());
  } else if constexpr (is_a<T, std::optional>) {
    unpack(field, value.emplace(), byte_budget);
  } else if constexpr (is_a<T, std::vector>) {
    byte_budget.spend(field->size() * sizeof(flatbuffers::uoffset_t));  // no item is smaller
    value.resize(field->size());
    for (flatbuffers::uoffset_t i = 0; i < field->size(); ++i)
      unpack(item_of(*field, i), value[i], byte_budget);
  } else {
    Binding<T>::unpack(*field, value, byte_budget);
  }
}

}  // namespace kjit::protocol

#define KJIT_FOR_EACH(macro, data, ...) \
  __VA_OPT__(BOOST_PP_SEQ_FOR_EACH(macro, data, BOOST_PP_VARIADIC_TO_SEQ(__VA_ARGS__)))

#define KJIT_PACK_FIELD(r, data, field) \
  const auto field##_packed = protocol::pack<decltype(std::declval<Table>().field())>(out, field);
#define KJIT_ADD_FIELD(r, data, field) fields.add_##field(field##_packed);
#define KJIT_UNPACK_FIELD(r, data, field) protocol::unpack(in.field(), object.field, byte_budget);
#define KJIT_APPLY(r, macro, field) macro(r, , field)

#define KJIT_BIND_TABLE(Name, ...)                                                                \
  template <>                                                                                     \
  struct Binding<Name> {                                                                          \
    using Table = wire::Name;                                                                     \
    using Object = Name;                                                                          \
    static flatbuffers::Offset<Table> pack(Builder& out, [[maybe_unused]] const Object& object) { \
      __VA_OPT__(const auto& [__VA_ARGS__] = object;)                                             \
      KJIT_FOR_EACH(KJIT_APPLY, KJIT_PACK_FIELD, __VA_ARGS__)                                     \
      Table::Builder fields(out);                                                                 \
      KJIT_FOR_EACH(KJIT_APPLY, KJIT_ADD_FIELD, __VA_ARGS__)                                      \
      return fields.Finish();                                                                     \
    }                                                                                             \
    static void unpack([[maybe_unused]] const Table& in, [[maybe_unused]] Object& object,         \
                       [[maybe_unused]] ByteBudget& byte_budget) {                                \
      KJIT_FOR_EACH(KJIT_UNPACK_FIELD, _, __VA_ARGS__)                                            \
    }                                                                                             \
  }

#define KJIT_SAME_VALUE(r, Name, enumerator) \
  &&static_cast<int>(Name::enumerator) == static_cast<int>(wire::Name::enumerator)

#define KJIT_BIND_ENUM(Name, ...) \
  static_assert(true KJIT_FOR_EACH(KJIT_SAME_VALUE, Name, __VA_ARGS__), "differs from kjit.fbs")
