// Prints what the kernel in answer.kjit writes: 42.
#include <iostream>
#include <kjit/op.hpp>

int main() {
  alignas(16) int y = 0;
  kjit::Op::load("answer.kjit").plan({{"N", 1}}).launch({{"y", &y}});
  std::cout << y << '\n';
}
