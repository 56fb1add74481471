// The tutorial's program, which launches a winner from row_sums.kjit.
#include <algorithm>
#include <iostream>
#include <kjit/op.hpp>
#include <memory>
#include <stdexcept>

// allocate() gives memory that both this program and the kernel can use.
#ifdef ON_HOST
auto allocate(std::size_t count) { return std::make_unique<float[]>(count); }
void synchronize() {}
#else
#include <cuda_runtime.h>
void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}
auto allocate(std::size_t count) {
  float* memory = nullptr;
  check(cudaMallocManaged(&memory, count * sizeof(float)));
  return std::unique_ptr<float[], cudaError_t (*)(void*)>(memory, cudaFree);
}
void synchronize() { check(cudaDeviceSynchronize()); }
#endif

int main() try {
  const int rows = 256, columns = 1024;
  const auto sums = allocate(rows), matrix = allocate(rows * columns);
  for (int row = 0; row < rows; ++row) std::fill_n(&matrix[row * columns], columns, row);

  const kjit::Op row_sums = kjit::Op::load("row_sums.kjit");
  const kjit::Call call = row_sums.plan({{"rows", rows}, {"columns", columns}});
  call.launch({{"sums", sums.get()}, {"matrix", matrix.get()}});
  synchronize();

  for (const auto& [name, value] : call.params()) std::cout << name << '=' << value << ' ';
  std::cout << "\nsums[1] = " << sums[1] << ", sums[255] = " << sums[255] << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
