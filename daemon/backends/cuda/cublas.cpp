#include "daemon/backends/cuda/cublas.hpp"

#include <fmt/core.h>

#include <cstring>
#include <map>

#include "daemon/backends/cuda/cublas_apis.hpp"
#include "daemon/backends/cuda/toolkit.hpp"

namespace kjit::backends::cuda {
namespace {

constexpr std::size_t workspace_bytes = 32 << 20;  // NVIDIA's advice for Hopper

int data_type(ElementType type) {
  static const std::map<ElementType, int> types{
      {ElementType::f64, BlasApi::real_f64},       {ElementType::f32, BlasApi::real_f32},
      {ElementType::f16, BlasApi::real_f16},       {ElementType::bf16, BlasApi::real_bf16},
      {ElementType::f8e4m3, BlasApi::real_f8e4m3}, {ElementType::f8e5m2, BlasApi::real_f8e5m2},
      {ElementType::i8, BlasApi::real_i8},         {ElementType::i32, BlasApi::real_i32}};
  if (const auto found = types.find(type); found != types.end()) return found->second;
  throw Error(ErrorCode::unsupported, fmt::format("cuBLAS has no type {}", to_string(type)));
}

// A matrix as cuBLAS sees it: column-major, with its rows as the leading dimension.
struct Operand {
  void* data;
  int type;
  int rows;
  int columns;
  int transposed;
};

// A row-major C = A B is a column-major C' = B' A', so the operands swap.
struct Gemm {
  Gemm(std::string_view entry, const runtime::Arguments& arguments, std::size_t max_arguments) {
    const auto require = [&](bool holds) {
      if (holds) return;
      throw Error(ErrorCode::launch_error,
                  fmt::format("{} takes the buffers C, A and B, of M * N, M * K and K * N "
                              "elements, and then M, N and K as i32",
                              entry));
    };
    require(arguments.size() >= 6 && arguments.size() <= max_arguments);
    const auto integer = [&](std::size_t i) {
      require(arguments.size_bytes(i) == sizeof(int) && arguments.read<int>(i) >= 0);
      return arguments.read<int>(i);
    };
    const auto operand = [&](std::size_t i, int rows, int columns, bool transposed) {
      const std::optional<runtime::Arguments::Array> array = arguments.array(i);
      require(array && array->count >= std::uint64_t(rows) * columns);
      if (transposed) std::swap(rows, columns);
      return Operand{arguments.read<void*>(i), data_type(array->type), rows, columns, transposed};
    };
    m = integer(4);
    n = integer(3);
    k = integer(5);
    choice = arguments.size() > 6 ? integer(6) : 0;
    c = operand(0, m, n, false);
    a = operand(2, m, k, entry[6] == 't');
    b = operand(1, k, n, entry[5] == 't');
  }

  int compute_type() const {
    if (c.type == BlasApi::real_i32) return BlasApi::compute_i32;
    return c.type == BlasApi::real_f64 ? BlasApi::compute_f64 : BlasApi::compute_f32;
  }

  int scale_type() const {
    return compute_type() == BlasApi::compute_f32 ? BlasApi::real_f32 : c.type;
  }

  const void* one() const {
    static constexpr float as_f32 = 1;
    static constexpr double as_f64 = 1;
    static constexpr int as_i32 = 1;
    if (scale_type() == BlasApi::real_i32) return &as_i32;
    return scale_type() == BlasApi::real_f64 ? static_cast<const void*>(&as_f64) : &as_f32;
  }

  static constexpr double zero = 0;  // all zero bits, so it serves as 0 in every type

  int m, n, k, choice;
  Operand a{}, b{}, c{};
};

class CublasGemm final : public device::Function {
 public:
  CublasGemm(device::Device& device, std::string entry)
      : api_(Toolkit::find_either().library("libcublas.so")),
        entry_(std::move(entry)),
        workspace_(device, workspace_bytes),
        handle_(runtime::own(api_.create.get(), api_.destroy)) {}

  void launch(const Geometry& /*geometry*/, runtime::Arguments& arguments,
              runtime::Stream stream) override {
    use_stream(stream);
    const Gemm gemm(entry_, arguments, 6);
    const auto& [m, n, k, choice, a, b, c] = gemm;
    api_.gemm(handle_.get(), a.transposed, b.transposed, m, n, k, gemm.one(), a.data, a.type,
              a.rows, b.data, b.type, b.rows, &Gemm::zero, c.data, c.type, c.rows,
              gemm.compute_type(), BlasApi::default_algorithm);
  }

 private:
  // Setting the stream resets the workspace.
  void use_stream(runtime::Stream stream) {
    if (std::exchange(stream_, stream) == stream) return;
    api_.set_stream(handle_.get(), stream);
    api_.set_workspace(handle_.get(), runtime::as_pointer(workspace_.address()), workspace_bytes);
  }

  CublasApi api_;
  std::optional<runtime::Stream> stream_;
  std::string entry_;
  device::Memory workspace_;
  runtime::Owned handle_;
};

class CublasLtGemm final : public device::Function {
 public:
  CublasLtGemm(device::Device& device, std::string entry)
      : api_(Toolkit::find_either().library("libcublasLt.so")),
        entry_(std::move(entry)),
        workspace_(device, workspace_bytes),
        handle_(runtime::own(api_.create.get(), api_.destroy)) {}

  void launch(const Geometry& /*geometry*/, runtime::Arguments& arguments,
              runtime::Stream stream) override {
    const Gemm gemm(entry_, arguments, 7);
    const Shape shape{gemm.m, gemm.n, gemm.k, gemm.choice, gemm.a.type, gemm.b.type, gemm.c.type};
    if (!plans_.contains(shape)) plans_.emplace(shape, make_plan(gemm));
    const Plan& plan = plans_.at(shape);
    api_.matmul(handle_.get(), plan.operation.get(), gemm.one(), gemm.a.data, plan.a.get(),
                gemm.b.data, plan.b.get(), &Gemm::zero, gemm.c.data, plan.c.get(), gemm.c.data,
                plan.c.get(), &plan.heuristic.algorithm, runtime::as_pointer(workspace_.address()),
                workspace_bytes, stream);
  }

 private:
  using Shape = std::array<int, 7>;
  struct Plan {
    runtime::Owned operation, a, b, c;
    CublasLtApi::Heuristic heuristic{};
  };

  Plan make_plan(const Gemm& gemm) const {
    const auto layout = [&](const Operand& operand) {
      return runtime::own(
          api_.create_layout.get(operand.type, operand.rows, operand.columns, operand.rows),
          api_.destroy_layout);
    };
    Plan plan{runtime::own(api_.create_operation.get(gemm.compute_type(), gemm.scale_type()),
                           api_.destroy_operation),
              layout(gemm.a), layout(gemm.b), layout(gemm.c)};
    api_.set_operation(plan.operation.get(), BlasApi::transpose_a, &gemm.a.transposed, sizeof(int));
    api_.set_operation(plan.operation.get(), BlasApi::transpose_b, &gemm.b.transposed, sizeof(int));
    const runtime::Owned preference =
        runtime::own(api_.create_preference.get(), api_.destroy_preference);
    api_.set_preference(preference.get(), BlasApi::max_workspace_bytes, &workspace_bytes,
                        sizeof workspace_bytes);

    std::array<CublasLtApi::Heuristic, 32> ranked{};
    int found = 0;
    api_.heuristics(handle_.get(), plan.operation.get(), plan.a.get(), plan.b.get(), plan.c.get(),
                    plan.c.get(), preference.get(), ranked.size(), ranked.data(), &found);
    if (gemm.choice >= found) {
      throw Error(ErrorCode::unsupported,
                  fmt::format("cuBLASLt offers {} algorithms for this GEMM", found));
    }
    plan.heuristic = ranked[gemm.choice];
    return plan;
  }

  CublasLtApi api_;
  std::string entry_;
  device::Memory workspace_;
  runtime::Owned handle_;
  std::map<Shape, Plan> plans_;
};

}  // namespace

void BlasApi::fail(int status, std::string_view function) const {
  if (status == status_not_supported) {
    throw Error(ErrorCode::unsupported,
                fmt::format("{} does not support these types or sizes", function));
  }
  throw Error(status == status_alloc_failed ? ErrorCode::out_of_memory : ErrorCode::launch_error,
              fmt::format("{} failed with status {}", function, status));
}

std::unique_ptr<device::Function> load_cublas(device::Device& device, const std::string& library,
                                              const std::string& entry) {
  if (entry != "gemm_nn" && entry != "gemm_nt" && entry != "gemm_tn" && entry != "gemm_tt") {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("{} has no '{}'; it has gemm_nn, gemm_nt, gemm_tn and gemm_tt", library,
                            entry));
  }
  try {
    if (library == "cublas") return std::make_unique<CublasGemm>(device, entry);
    return std::make_unique<CublasLtGemm>(device, entry);
  } catch (const Error& error) {  // a missing library fails only the arms that use it
    throw Error(error.code() == ErrorCode::unavailable ? ErrorCode::unsupported : error.code(),
                error.what());
  }
}

}  // namespace kjit::backends::cuda
