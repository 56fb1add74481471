// A Hopper GEMM as CUTLASS's users write one. Nothing in it is particular to kjit.
#include <cutlass/cutlass.h>
#include <cutlass/gemm/device/gemm_universal_adapter.h>

#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/kernel/gemm_universal.hpp>

// d = a * transpose(b), all row-major.
template <int BM, int BN, int CLUSTER>
cutlass::Status hopper_gemm(cutlass::half_t* d, const cutlass::half_t* a, const cutlass::half_t* b,
                            int m, int n, int k, cudaStream_t stream) {
  using namespace cute;
  using namespace cutlass;
  using Tile = Shape<Int<BM>, Int<BN>, _64>;
  using Cluster = Shape<Int<CLUSTER>, _1, _1>;
  using Epilogue = typename epilogue::collective::CollectiveBuilder<
      cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, Tile, Cluster,
      epilogue::collective::EpilogueTileAuto, float, float, void, cutlass::layout::RowMajor, 8,
      half_t, cutlass::layout::RowMajor, 8, epilogue::TmaWarpSpecializedCooperative>::CollectiveOp;
  using Stages =
      cutlass::gemm::collective::StageCountAutoCarveout<sizeof(typename Epilogue::SharedStorage)>;
  using Mainloop = typename cutlass::gemm::collective::CollectiveBuilder<
      cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, half_t, cutlass::layout::RowMajor, 8,
      half_t, cutlass::layout::ColumnMajor, 8, float, Tile, Cluster, Stages,
      cutlass::gemm::KernelTmaWarpSpecializedCooperative>::CollectiveOp;
  using Gemm = cutlass::gemm::device::GemmUniversalAdapter<
      cutlass::gemm::kernel::GemmUniversal<Shape<int, int, int>, Mainloop, Epilogue>>;

  const auto rows_of = [](int64_t length) { return make_stride(length, _1(), int64_t{0}); };
  typename Gemm::Arguments arguments{cutlass::gemm::GemmUniversalMode::kGemm,
                                     {m, n, k},
                                     {a, rows_of(k), b, rows_of(k)},
                                     {{}, nullptr, rows_of(n), d, rows_of(n)}};
  const Status status = Gemm::can_implement(arguments);
  return status == Status::kSuccess ? Gemm().run(arguments, nullptr, stream) : status;
}
