import dataclasses
import gc
import weakref

import numpy as np
import pytest

import kjit

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape).astype("f4")


def scaled(value, reference=lambda x, w: x * w, **keys):
    """Element `i` of a row of y is `value`."""
    source = f"""__device__ float kept;
      __global__ void k(float* y, const float* x, const float* w, int W) {{
        x += blockIdx.x * W;
        for (int i = 0; i < W; ++i) y[blockIdx.x * W + i] = {value};
      }}"""
    return kjit.autotune(
        source=kjit.inline(source),
        entry="k",
        buffers={"x": ["M", "W"], "w": ["W"], "y": kjit.out(like="x")},
        grid="M",
        block=1,
        args=["y", "x", "w", "i32(W)"],
        reference=reference,
        cache="warm",
        progress=False,
        **keys,
    )


def gather(index, **keys_of_ids):
    source = f"""__global__ void k(float* y, const float* table, const long long* ids, int W) {{
        for (int i = 0; i < W; ++i) y[blockIdx.x * W + i] = table[{index} + i];
      }}"""
    return kjit.autotune(
        source=kjit.inline(source),
        entry="k",
        buffers={
            "table": ["V", "W"],
            "ids": {"shape": ["M"], **keys_of_ids},
            "y": kjit.out(["M", "W"]),
        },
        grid="M",
        block=1,
        args=["y", "table", "ids", "i32(W)"],
        reference=lambda table, ids: table[ids],
        cache="warm",
        progress=False,
    )


def test_a_new_layers_weights_hide_no_bug():
    with pytest.raises(kjit.Error, match="with other values in w"):
        scaled("x[i] * w[0]")(x=normal(4, 32), w=np.ones(32, "f4"))


@pytest.mark.parametrize(
    ("ids", "index"), [(np.zeros(8, "i8"), "ids[blockIdx.x]"), (np.arange(8), "blockIdx.x * W")]
)
def test_a_warm_ups_indices_hide_no_bug(ids, index):
    with pytest.raises(kjit.Error, match="with other values in ids"):
        gather(index)(table=normal(20, 16), ids=ids)


@pytest.mark.parametrize("keys", [{}, {"domain": (0, "V - 1")}])
def test_an_index_that_is_too_narrow_is_not_served_on_a_large_table(keys):
    op = gather("(unsigned short)ids[blockIdx.x] * W", **keys)
    op(table=normal(100, 4), ids=RANDOM.integers(100, size=300))
    op.save_bundle("b.kjit", force=True)
    for served in (op, kjit.load("b.kjit")):
        with pytest.raises(kjit.Error, match="nothing in"):
            served(table=normal(70000, 4), ids=np.array([69999, 5, 66000]))


def test_ragged_rows_are_served_only_as_far_as_they_were_checked():
    op = kjit.autotune(
        source=kjit.inline("""__global__ void k(float* y, const float* x, const int* start, int R) {
            if (threadIdx.x >= R) return;
            float sum = 0;
            for (int i = start[threadIdx.x]; i < start[threadIdx.x + 1]; ++i) sum += x[i];
            y[threadIdx.x] = sum;
          }"""),
        entry="k",
        problem={"R": 1},
        buffers={"x": ["N"], "start": ["R + 1"], "y": kjit.out(["R"])},
        grid=1,
        block=128,
        args=["y", "x", "start", "i32(R)"],
        reference=lambda x, start: np.add.reduceat(x, start[:-1]),
    )

    def rows(count):
        return {"x": normal(3 * count), "start": np.arange(0, 3 * count + 1, 3, dtype="i4")}

    op(**rows(100))
    op.save_bundle("b.kjit", force=True)
    with pytest.raises(kjit.Error, match="no larger"):
        kjit.load("b.kjit")(**rows(140))
    assert op(**rows(108)).shape == (108,)
    with pytest.raises(kjit.Error, match="never written"):
        op(**rows(140))


def test_a_bundle_serves_any_value_of_a_count():
    op = kjit.autotune(
        source=kjit.inline("""__global__ void k(float* y, const float* x, int t) {
            y[threadIdx.x] = x[threadIdx.x] / t;
          }"""),
        entry="k",
        problem={"step": 3},
        buffers={"x": [32], "y": kjit.out(like="x")},
        grid=1,
        block=32,
        args=["y", "x", "i32(step)"],
        reference=lambda x, step: x / step,
    )
    x = normal(32)
    op(x=x)
    with pytest.raises(kjit.Error, match="call save_bundle on its op"):
        op.results.save_bundle("b.kjit", force=True)
    op.save_bundle("b.kjit", force=True)
    for step in (12, 17, 1000, 3_000_000):
        np.testing.assert_allclose(kjit.load("b.kjit")(x=x, step=step), x / step, rtol=1e-6)


def test_a_right_gather_serves_other_shapes_from_an_op_and_a_bundle(torch, device):
    op = gather("ids[blockIdx.x] * W")
    table = torch.randn(300, 16, device=device)
    op(table=table, ids=torch.randint(300, (64,), device=device))
    tuned = op.results
    op.save_bundle("b.kjit", force=True)
    table, ids = torch.randn(7, 33, device=device), torch.tensor([6, 0, 6], device=device)
    for served in (op, kjit.load("b.kjit")):
        assert torch.equal(served(table=table, ids=ids), table[ids])
    assert op.results is tuned


def test_a_reference_that_indexes_out_of_range_on_made_up_data_does_no_harm(torch, device):
    steps = torch.arange(4.0, device=device)
    op = scaled("int(x[i]) * w[i]", lambda x, w: steps[x.abs().long()] * x.sign() * w)
    x, w = 3 * torch.rand(4, 32, device=device), torch.randn(32, device=device)
    assert torch.equal(op(x=x, w=w), x.trunc() * w)


def test_the_first_call_in_a_class_with_no_evidence_is_checked_and_not_tuned():
    widths = {32}

    def reference(x, w):
        if len(w) not in widths:
            raise ValueError("no answer for this width")
        return x * w

    right, wrong = (scaled(value, reference) for value in ("w[i] * x[i]", "w[i % 32] * x[i]"))
    for op in (right, wrong):
        op(x=normal(4, 32), w=normal(32))
    tuned = right.results
    widths.add(37)
    x, w = normal(4, 37), normal(37)
    np.testing.assert_array_equal(right(x=x, w=w), x * w)
    assert right.results is tuned
    with pytest.raises(kjit.Error, match="elements differ"):
        wrong(x=x, w=w)


def test_a_new_shape_with_large_tensors_is_checked_on_them_only_if_other_data_fails():
    seen = []

    def reference(x, w):
        if len(w) not in widths:
            raise ValueError("no answer for this width")
        seen.append(bool((x > 1).all()))
        return x * w

    widths = {32}
    right, wrong = (scaled(value, reference) for value in ("(w[i] * x[i])", "(w[i % 32] * x[i])"))
    for op in (right, wrong):
        op(x=normal(4, 32), w=normal(32))
    widths.add(1001)
    x, w = 2 + abs(normal(2000, 1001)), normal(1001)
    seen.clear()
    assert right.pick(x=x, w=w).checked and seen and not any(seen)
    with pytest.raises(kjit.Error, match="elements differ"):
        wrong(x=x, w=w)
    assert any(seen)


def test_a_kernel_that_keeps_a_result_of_the_tensors_is_wrong():
    with pytest.raises(kjit.Error, match="new inputs after timing"):
        op = scaled("x[i] * (kept != 0 ? kept : kept = w[0])", lambda x, w: x * w[0])
        op(x=normal(4, 32), w=normal(32))


@dataclasses.dataclass
class Config:
    factor: int


def with_factor(factor, **keys):
    config = Config(factor)  # which is no part of the function's identity
    return scaled("2 * x[i] * w[i]", lambda x, w: config.factor * x * w, **keys)


def test_a_reference_is_known_by_its_answer_and_its_failures_are_its_own():
    x, w = normal(4, 32), normal(32)
    with_factor(2)(x=x, w=w)
    with pytest.raises(kjit.Error, match="elements differ"):
        with_factor(3)(x=x, w=w)
    again = with_factor(2, tuning="never")
    assert again.pick(x=x, w=w).checked
    with_factor(2).save_bundle("b.kjit", force=True)


def test_easier_data_does_not_clear_a_failure():
    x, w = normal(4, 32), normal(32)
    hard = x.copy()
    hard[0, 0] = 7.5
    for data, message in ((hard, "elements differ"), (x, "an earlier sweep found it wrong")):
        with pytest.raises(kjit.Error, match=message):
            scaled("x[i] == 7.5f ? 0 : x[i] * w[i]")(x=data, w=w)


def test_an_input_that_follows_from_another_is_not_varied_alone():
    x = normal(1, 32)
    op = scaled("w[i]", lambda x, w: 3 * x)
    np.testing.assert_array_equal(op(x=x, w=3 * x[0]), 3 * x)


def sorted_gather(value):
    """`order` undoes `routes`, which the reference alone needs to know."""
    source = f"""__global__ void k(float* y, const float* x, const int* routes, const int* order) {{
        const float one = x[routes[routes[order[threadIdx.x]]]];
        y[threadIdx.x] = {value};
      }}"""
    op = kjit.autotune(
        source=kjit.inline(source),
        entry="k",
        buffers={"x": [32], "routes": [32], "order": [32], "y": kjit.out(like="x")},
        grid=1,
        block=32,
        args=["y", "x", "routes", "order"],
        reference=lambda x, routes: x[routes],
        progress=False,
    )
    counting = np.arange(32, dtype="i4")
    return op.pick(x=normal(32), routes=counting, order=counting.copy())


def test_indices_that_the_reference_does_not_take_keep_all_integers_but_no_real_numbers():
    assert sorted_gather("one").checked
    with pytest.raises(kjit.Error, match="x scaled by 256"):
        sorted_gather("fminf(one, 100)")


def test_a_sum_may_need_to_start_from_zeros():
    op = kjit.autotune(
        source=kjit.inline(
            "__global__ void k(float* y, const float* x) { y[threadIdx.x] += x[threadIdx.x]; }"
        ),
        entry="k",
        buffers={"x": [32], "y": kjit.inout([32])},
        grid=1,
        block=32,
        args=["y", "x"],
        reference=lambda x: x,
    )
    assert op.pick(x=normal(32), y=np.zeros(32, "f4")).checked


def sort_by_expert(check):
    source = """template <int BUG> __global__ void k(int* order, int* next, const int* expert) {
        order[atomicAdd(&next[expert[threadIdx.x]], 1)] = threadIdx.x ^ BUG;
      }"""
    op = kjit.autotune(
        source=kjit.inline(source),
        entry="k<{BUG}>",
        params={"BUG": [0, 1]},
        buffers={"expert": [64], "next": kjit.inout([4]), "order": kjit.out(like="expert")},
        grid=1,
        block=64,
        args=["order", "next", "expert"],
        check=check,
        progress=False,
    )
    expert = RANDOM.integers(4, size=64).astype("i4")
    counts = np.bincount(expert)
    return op.tune(expert=expert, next=(counts.cumsum() - counts).astype("i4"))


def test_a_check_judges_outputs_that_have_many_right_answers():
    def check(expert, order, next, next_before):
        assert (next - next_before == np.bincount(expert)).all()
        return (np.diff(expert[order]) >= 0).all() and len(set(order)) == 64

    rows = sorted((row["status"], row["checked"]) for row in sort_by_expert(check).rows())
    assert rows == [("ok", True), ("wrong", False)]
    with pytest.raises(kjit.Error, match="only writes zeros"):
        sort_by_expert(lambda order: len(order) == 64)


def test_an_op_that_its_own_reference_holds_is_freed():
    class Layer:
        def __init__(self):
            self.op = scaled("x[i] * w[i]", self.reference)

        def reference(self, x, w):
            return x * w

    layer = Layer()
    layer.op(x=normal(4, 32), w=normal(32))
    alive = weakref.ref(layer)
    del layer
    gc.collect()
    assert alive() is None
