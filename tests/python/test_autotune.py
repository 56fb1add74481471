import copy
import pickle
import sys
import types
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from conftest import run_python
from kernels import TWICE, twice

import kjit

X = np.arange(1, 9, dtype=np.float32)


def statuses(op):
    return {result.params["MODE"]: result.status for result in op.results.problems[0].results}


def test_wrong_crashing_and_hanging_configurations_cost_nothing():
    op = twice([2, 3, 4, 1, 0], timeout=0.5)
    assert op(x=X).tolist() == (2 * X).tolist()
    assert statuses(op) == {0: "ok", 1: "ok", 2: "wrong", 3: "fault", 4: "timeout"}
    assert op.pick(x=X) == ("twice", {"MODE": 0}, {"N": 8, "x_type": "f32"}, True)


def test_an_in_place_kernel_and_reference_touch_the_callers_tensor_once():
    def reference(x):
        x *= 2

    op = twice(
        [0, 1], buffers={"x": kjit.inout(["N"])}, args=["x", "x", "i32(MODE)"], reference=reference
    )
    x = X.copy()
    assert op(x=x) is None
    assert x.tolist() == (2 * X).tolist() and op.results.problems[0].best.checked


def test_winners_persist_until_the_code_or_the_arguments_change():
    def is_tuned_again(op):
        assert op(x=X).tolist() == (2 * X).tolist()
        return op.results is not None

    assert is_tuned_again(twice())
    code = f"""
        import sys; sys.path.append({str(Path(__file__).parent)!r})
        import kernels, numpy
        op = kernels.twice(); op(x=numpy.ones(5, "f4")); print(op.results)"""
    assert run_python(code) == "None"
    Path("twice.cu").write_text(TWICE.replace("20000", "30000"))
    assert is_tuned_again(twice())
    assert not is_tuned_again(twice())
    assert is_tuned_again(twice([0, 2]))
    assert is_tuned_again(twice(reference=lambda x: x + x))


def test_references_that_differ_are_told_apart(torch):
    def scaling(factor):
        return lambda x: factor * x

    @torch.no_grad()
    def relu(x):
        return x.relu()

    @torch.no_grad()
    def tanh(x):
        return x.tanh()

    def references():
        nn = torch.nn
        yield from (
            scaling(2),
            scaling(3),
            relu,
            tanh,
            torch.relu,
            torch.tanh,
            lambda x, a=2: a * x,
        )
        yield from (lambda x, a=3: a * x, partial(torch.mul, other=2), partial(torch.mul, other=3))
        yield from (
            nn.LeakyReLU(0.1),
            nn.LeakyReLU(0.2),
            nn.Sequential(nn.ReLU()),
            nn.Sequential(nn.Tanh()),
        )

    names, again = ([repr(twice(reference=one)) for one in references()] for _ in range(2))
    assert len(set(names)) == len(names) and names == again


def test_an_output_is_like_its_input_in_any_shape():
    op = twice(buffers={"x": "N", "y": kjit.out(like="x")})
    for x in (X.reshape(8, 1), X.reshape(2, 4), X[:0].reshape(0, 3)):
        assert op(x=x).shape == x.shape and op(x=x).tolist() == (2 * x).tolist()


def test_a_type_that_the_kernel_does_not_take_is_named():
    with pytest.raises(kjit.ArgumentError, match="'x' has the type f64, but the kernel takes f32"):
        twice(entry="twice<float>")(x=X.astype(np.float64))


def test_a_failure_with_one_type_does_not_count_against_another():
    reference = lambda x: x * (2 if x.dtype == np.float32 else 3)  # noqa: E731
    twice(reference=reference)(x=X)
    with pytest.raises(kjit.ArgumentError, match="the first is wrong"):
        twice(reference=reference)(x=X.astype(np.float64))
    assert twice(reference=reference, tuning="never")(x=X[:2]).tolist() == [2, 4]


def test_a_reduction_with_dtypes_and_macros():
    source = """__global__ void k(double* y, const float* x, int n) {
        for (int i = *y = 0; i < n; ++i) *y += SIGN * x[i];
    }"""
    op = kjit.autotune(
        source=kjit.inline(source), entry="k", defines={"SIGN": -1}, grid=1, block=1, cache="warm",
        buffers={"x": ["N"], "y": kjit.out([1], np.float64)}, args=["y", "x", "i32(N)"],
        reference=lambda x: -x.sum(),
    )  # fmt: skip
    assert op(x=X).tolist() == [-36]


def test_ops_kernels_and_results_are_pickled_and_copied():
    op = twice(reference=partial(np.multiply, 2))
    op(x=X)
    kernel = kjit.compile("twice.cu", "twice<float>", backend="host")
    other, other_kernel, results = pickle.loads(pickle.dumps((op, kernel, op.results)))
    y = other(x=X)
    other_kernel[8, 1](y, y, 0)
    assert y.tolist() == (4 * X).tolist() and other.results is None
    assert results.rows() == op.results.rows()
    assert copy.deepcopy([op, kernel]) == [op, kernel]


def test_new_shapes_are_tuned_as_the_user_chooses_and_new_types_always():
    op = twice()
    op(x=X)
    first = op.results
    op(x=X[:4])
    assert op.results is first
    assert op(x=X.astype(np.int32)).dtype == np.int32 and op.results is not first
    eager = twice(tuning="every_shape")
    eager(x=X[:4])
    assert eager.results.problems[0].values["N"] == 4
    assert op.tune(x=X[:3]).problems[0].values["N"] == 3


def test_the_winners_are_saved_as_a_bundle():
    op = twice()
    with pytest.raises(kjit.ArgumentError, match="no winner"):
        op.save_bundle("twice.kjit")
    op(x=X)
    with pytest.raises(kjit.ArgumentError, match="force=True"):
        op.save_bundle("twice.kjit")
    op.save_bundle("twice.kjit", force=True)
    Path("twice.cu").unlink()
    assert kjit.load("twice.kjit")(x=X[:2]).tolist() == [2, 4]


def test_scalars_several_outputs_and_tolerances():
    source = kjit.inline("""__global__ void k(float* y, int* sign, const float* x, float a) {
        y[blockIdx.x] = 1.001f * a * x[blockIdx.x];
        sign[blockIdx.x] = a * x[blockIdx.x] > 4 ? 1 : -1;
    }""")

    def tuned(**tolerance):
        return kjit.autotune(
            source=source, entry="k", problem={"a": 2.0}, grid="N", block=1, cache="warm",
            buffers={"x": "N", "y": kjit.out(like="x", **tolerance), "sign": kjit.out("N", "i32")},
            args=["y", "sign", "x", "f32(a)"],
            reference=lambda x, a: (a * x, np.where(a * x > 4, 1, -1)),
        )  # fmt: skip

    with pytest.raises(kjit.ArgumentError, match="the first is wrong"):
        tuned(rtol=1e-5)(x=X)
    op = tuned(rtol=1e-2)
    np.testing.assert_allclose(op(x=X)[0], 2 * X, rtol=2e-3)
    y, sign = op(x=X, a=-0.5)
    np.testing.assert_allclose(y, -0.5 * X, rtol=2e-3)
    assert sign.tolist() == [-1] * 8


def test_data_that_cannot_show_a_mistake_is_replaced_by_random_data(torch, device):
    zeros = torch.zeros(8, device=device)
    state = torch.get_rng_state()
    op = twice([2, 1])
    assert not op(x=zeros).any() and statuses(op) == {2: "wrong", 1: "ok"}
    assert torch.equal(state, torch.get_rng_state())
    with pytest.raises(kjit.ArgumentError, match="cannot tell a right kernel from a wrong one"):
        op(x=zeros.int())


def test_a_winner_with_no_reference_comes_with_a_warning():
    with pytest.warns(UserWarning, match="no reference"):
        twice(reference=None)(x=X)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"grid": "NN"}, "^kjit.autotune: unknown name 'NN' in grid; did you mean 'N'"),
        ({"blok": 1}, "^kjit.autotune: .*'blok'.*did you mean 'block'"),
        ({"source": "absent.cu"}, "cannot find 'absent.cu'"),
        ({"grid": lambda meta: 1}, "grid has <function.*, which is not a number"),
        ({"buffers": {"x": ["N"], "y": kjit.out(like="z")}}, "'y' is like 'z'"),
        ({"reference": lambda x: x[:3]}, r"reference's result, 'y' has the shape \[3\]"),
        ({"reference": lambda x: None}, "the reference gave None for 'y'"),
        ({"reference": lambda x: (x, x)}, "returned 2 values"),
        ({"reference": lambda x, w: x}, "takes x, w, but the call has x"),
    ],
)
def test_a_mistake_is_named(keys, message):
    with pytest.raises(kjit.ArgumentError, match=message):
        twice(**keys)(x=X)


def test_a_compile_error_carries_its_log():
    Path("twice.cu").write_text(TWICE.replace("* x[", "* typo["))
    with pytest.raises(kjit.CompileError) as raised:
        twice()(x=X)
    assert "typo" in raised.value.log


def test_a_torch_baseline_is_timed_against_the_winner(torch, device, capsys):
    def slowly(x):
        return sum(x / 50 for _ in range(100))

    op = twice(baseline=slowly, cache="rotate")
    x = torch.randn(4, device=device)
    assert torch.equal(op(x=x), 2 * x)
    (comparison,) = op.results.problems[0].comparisons
    assert (comparison.kernel, comparison.against) == ("baseline", "twice")
    assert comparison.ratio.low > 1
    assert "baseline takes" in str(op.results)
    assert "the baseline takes" in capsys.readouterr().err
    assert [(one.kernel, one.checked) for one in op.results.problems[0].results] == [
        ("twice", True),
        ("baseline", True),
    ]
    again = twice(baseline=slowly, cache="rotate")
    assert torch.equal(again(x=x), 2 * x) and again.results is None


def test_a_wrong_baseline_gets_no_time(capsys):
    op = twice(baseline=np.zeros_like)
    op.tune(x=X)
    baseline = op.results.problems[0].results[-1]
    assert (baseline.kernel, baseline.status, baseline.time_us) == ("baseline", "wrong", None)
    assert "the baseline has no time (wrong)" in capsys.readouterr().err


def test_a_notebook_gets_a_progress_bar(monkeypatch):
    display = pytest.importorskip("IPython.display")
    shown = []
    handle = types.SimpleNamespace(update=lambda forms, raw: shown.append(forms))
    monkeypatch.setattr(display, "display", lambda *_, **__: handle)
    monkeypatch.setattr(
        sys.modules["IPython"], "get_ipython", lambda: types.SimpleNamespace(kernel=1)
    )
    twice([0, 1])(x=X)
    assert '<progress value="2" max="2">' in shown[-2]["text/html"]
    assert shown[-1] == {"text/plain": ""}
