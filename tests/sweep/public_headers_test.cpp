// Compiles only if the public headers are C++17 and need nothing but the standard library.
#include <kjit/kjit.hpp>
#include <kjit/sweep.hpp>

static_assert(__cplusplus == 201703L);
static_assert(kjit::element_type_of<std::uint16_t>() == kjit::ElementType::u16);
static_assert(kjit::element_type_of<long long>() == kjit::ElementType::i64);
static_assert(sizeof(kjit::f16) == 2 && sizeof(kjit::f8e4m3) == 1);

kjit::Launch bind_every_kind_of_argument(const kjit::Kernel& kernel,
                                         const kjit::Buffer<kjit::bf16>& buffer) {
  return kernel.bind({{1U, 2L}, 32}, buffer, 1, 2.0F, nullptr, kjit::f16(1),
                     kjit::struct_of(buffer, true));
}

bool have_the_same_params(const kjit::sweep::Result& a, const kjit::sweep::Result& b) {
  return a.params == b.params;
}
