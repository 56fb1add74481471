#pragma once

namespace kjit_host {

// Keeps an argument out of deduction, so that atomicAdd(&count, 1) suits an unsigned count.
template <class Type>
struct Given {
  using type = Type;
};

template <class Type, class Update>
Type update(Type* address, Update next) {
  Type seen;
  __atomic_load(address, &seen, __ATOMIC_RELAXED);
  Type wanted = next(seen);
  while (!__atomic_compare_exchange(address, &seen, &wanted, false, __ATOMIC_SEQ_CST,
                                    __ATOMIC_SEQ_CST)) {
    wanted = next(seen);
  }
  return seen;
}

}  // namespace kjit_host

#define KJIT_ATOMIC(name, result)                                                                 \
  template <class Type>                                                                           \
  Type name(Type* address, typename kjit_host::Given<Type>::type value) {                         \
    return kjit_host::update(address, [&]([[maybe_unused]] Type old) -> Type { return result; }); \
  }
KJIT_ATOMIC(atomicAdd, old + value)
KJIT_ATOMIC(atomicAdd_block, old + value)
KJIT_ATOMIC(atomicSub, old - value)
KJIT_ATOMIC(atomicExch, value)
KJIT_ATOMIC(atomicMin, value < old ? value : old)
KJIT_ATOMIC(atomicMax, old < value ? value : old)
KJIT_ATOMIC(atomicInc, old >= value ? 0 : old + 1)
KJIT_ATOMIC(atomicDec, old == 0 || old > value ? value : old - 1)
KJIT_ATOMIC(atomicAnd, (old & value))
KJIT_ATOMIC(atomicOr, old | value)
KJIT_ATOMIC(atomicXor, old ^ value)
#undef KJIT_ATOMIC

template <class Type>
Type atomicCAS(Type* address, typename kjit_host::Given<Type>::type expected,
               typename kjit_host::Given<Type>::type value) {
  // The thread that holds a lock may be a fiber of this block.
  if (!__atomic_compare_exchange(address, &expected, &value, false, __ATOMIC_SEQ_CST,
                                 __ATOMIC_SEQ_CST)) {
    kjit_host::runtime->yield();
  }
  return expected;
}
