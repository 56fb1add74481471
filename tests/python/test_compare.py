"""kjit.compare checks and times callables in a worker."""

import ctypes
import os
import sys
import time
import types

import numpy as np
import pytest
from conftest import kjit_command, run_python
from kernels import twice

import kjit

X = np.random.default_rng(0).normal(size=(6, 40)).astype(np.float32)


def compare(callables, **keys):
    usual = {"inputs": {"x": X}, "reference": lambda x: 2 * x, "cache": "warm", "progress": False}
    return kjit.compare(callables, **usual | keys)


def rows_of(results):
    return {one.kernel: one for one in results.problems[0].results}


def statuses(results):
    return {name: row.status for name, row in rows_of(results).items()}


def slowly(x):
    return sum(x / 32 for _ in range(64))


def test_the_fastest_right_callable_wins_and_each_has_one_time():
    results = compare({"slow": slowly, "zeros": np.zeros_like, "x + x": lambda x: x + x})
    problem = results.problems[0]
    assert statuses(results) == {"slow": "ok", "zeros": "wrong", "x + x": "ok"}
    assert problem.best.kernel == "x + x" and problem.best.checked
    (comparison,) = problem.comparisons
    assert (comparison.kernel, comparison.against, comparison.tied) == ("slow", "x + x", False)
    assert comparison.ratio.low > 1
    assert "compare" not in kjit_command("history")


def test_a_crash_a_hang_or_an_error_costs_one_row():
    unsendable = (one for one in [1])
    callables = {
        "crash": lambda x: ctypes.string_at(0),
        "hang": lambda x: time.sleep(1000),
        "exit": lambda x: os._exit(3),
        "throws": lambda x: ctypes.CDLL("libstdc++.so.6")._ZSt19__throw_logic_errorPKc(b"no plan"),
        "aborts": lambda x: (os.write(2, b"LLVM ERROR: no target\n"), os.abort()),
        "raises": lambda x: 1 // 0,
        "unsendable": lambda x: unsendable,
        "shape": lambda x: 2 * x.T,
        "narrow": lambda x: (2 * x).astype(np.float16),
        "nothing": lambda x: None,
        "right": lambda x: x + x,
    }
    rows = rows_of(compare(callables, timeout=0.1))
    assert [rows[name].status for name in ("crash", "hang", "exit")] == [
        "fault",
        "timeout",
        "fault",
    ]
    assert "an uncaught C++ exception: no plan" in rows["throws"].message
    assert rows["aborts"].message == "LLVM ERROR: no target"
    assert "ZeroDivisionError" in rows["raises"].message
    assert "test_compare.py" in rows["raises"].message
    assert "cannot be sent to kjit's worker" in rows["unsendable"].message
    assert "(40, 6), and the reference's is (6, 40)" in rows["shape"].message
    assert "it gave f16 for 'output', and the reference gives f32" in rows["narrow"].message
    assert "it gave None" in rows["nothing"].message
    assert rows["right"].checked and rows["right"].time_us > 0


def test_callables_that_are_right_only_on_the_given_data_lose():
    kept = []

    def remembers(x):
        kept[:] = kept or [2 * x]
        return kept[0]

    def spoils_its_input(x):
        x *= 2
        return x

    callables = {
        "remembers": remembers,
        "clips": lambda x: np.clip(2 * x, -20, 20),
        "spoils": spoils_its_input,
        "right": lambda x: x + x,
    }
    assert [*statuses(compare(callables)).values()] == ["wrong", "wrong", "wrong", "ok"]
    assert statuses(compare({"clips": callables["clips"]}, domain={"x": (-9, 9)})) == {
        "clips": "ok"
    }


def test_callables_get_the_callers_views_aliases_and_other_values():
    whole = X.copy()

    def update(to, rows, alpha, mode):
        assert mode == "add" and to.strides == rows.strides == (160, 4)
        assert rows.ctypes.data - to.ctypes.data == 40
        to += alpha * rows

    def forgets(to, rows, alpha, mode):
        to[:5] += alpha * rows[:5]

    callables = {"in place": update, "returns": lambda to, rows: to + rows / 2, "forgets": forgets}
    inputs = {"to": whole[:, 1:9], "rows": whole[:, 11:19], "alpha": 0.5, "mode": "add"}
    results = compare(callables, inputs=inputs, reference=update)
    assert statuses(results) == {"in place": "ok", "returns": "ok", "forgets": "wrong"}
    np.testing.assert_array_equal(whole, X)


def test_several_outputs_and_one_that_is_passed_in():
    def both(x):
        return x.sum(), x > 0

    callables = {"both": both, "half": lambda x: (x.sum(), x > 1)}
    assert statuses(compare(callables, reference=both)) == {"both": "ok", "half": "wrong"}
    callables = {"out": lambda x, y: np.add(x, x, out=y), "idle": lambda x, y: "a kernel"}
    inputs = {"x": X, "y": np.zeros_like(X)}
    results = compare(callables, inputs=inputs, reference=lambda x: {"y": 2 * x})
    assert statuses(results) == {"out": "ok", "idle": "wrong"}


def test_lists_nested_outputs_and_any_kind_of_parameters():
    def reference(x, ws):
        return x * ws[0], (None, x * ws[1])

    callables = {
        "reordered": lambda ws, other: (other * ws[0], other * ws[1]),
        "keywords": lambda **named: reference(**named),
        "ignores one": lambda x, ws: (x * ws[0], x * ws[0]),
    }
    results = compare(callables, inputs={"x": X, "ws": [X + 1, X + 1]}, reference=reference)
    assert [*statuses(results).values()] == ["ok", "ok", "wrong"]


def test_a_check_takes_any_of_several_right_answers():
    def is_largest(x, output):
        return (x[np.arange(len(x)), output] == x.max(1)).all()

    callables = {"last": lambda x: 39 - x[:, ::-1].argmax(1), "least": lambda x: x.argmin(1)}
    results = compare(callables, reference=lambda x: x.argmax(1), check=is_largest)
    assert statuses(results) == {"last": "ok", "least": "wrong"}


def test_probes_leave_alone_indices_that_the_reference_does_not_take():
    inputs = {"x": X, "order": np.arange(len(X))}
    results = compare({"gather": lambda x, order: 2 * x[order]}, inputs=inputs)
    assert statuses(results) == {"gather": "ok"}


def test_the_worker_imports_triton_before_any_callable_runs(folder, monkeypatch):
    (folder / "triton.py").touch()
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setitem(sys.modules, "triton", types.ModuleType("triton"))
    results = compare({"early": lambda x: 2 * x * ("triton" in sys.modules)})
    assert statuses(results) == {"early": "ok"}


def test_a_modules_settings_reach_the_worker(folder, monkeypatch):
    (folder / "settings.py").write_text("FACTOR = 2\ndef scale(x): return FACTOR * x")
    monkeypatch.syspath_prepend(folder)
    import settings

    settings.FACTOR = 3
    assert statuses(compare({"scale": settings.scale})) == {"scale": "wrong"}


def test_probes_leave_the_state_of_a_reference_alone(torch):
    norm = torch.nn.BatchNorm1d(40)
    results = compare({"norm": norm}, inputs={"x": torch.tensor(X)}, reference=lambda x: norm(x))
    assert statuses(results) == {"norm": "ok"} and norm.num_batches_tracked == 0


def test_slow_and_quick_callables_are_rotated_alike():
    rows = rows_of(compare({"slow": slowly, "quick": lambda x: x + x}, cache=None))
    assert rows["slow"].copies == rows["quick"].copies > 1


def test_an_op_may_tune_at_its_first_call():
    results = compare({"op": twice(progress=False), "numpy": slowly}, inputs={"x": X[0]})
    assert statuses(results) == {"op": "ok", "numpy": "ok"}


def test_tensors_that_a_callable_holds_do_not_stay_in_the_cache():
    ones = np.ones(1 << 15, np.float32)
    assert compare({"holds": lambda x: 2 * x * ones[0]}, cache=None).cache == "flush"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"inputs": {"x": 1}}, "at least one tensor"),
        ({"reference": lambda x: None}, "returned nothing"),
        ({"reference": lambda x: "text"}, "should give tensors"),
        ({"reference": None}, "'reference' is a NoneType"),
        ({"domain": {"y": (0, 1)}}, "'y', which is no tensor input"),
    ],
)
def test_mistakes_are_named(keys, message):
    with pytest.raises(kjit.ArgumentError, match=message):
        compare({"one": slowly}, **keys)


def test_pytorchs_modules_compiled_functions_and_settings_reach_the_worker(torch, device):
    code = f"""
        import torch, kjit
        torch.backends.cudnn.benchmark = True
        layer = torch.nn.Linear(16, 8, device="{device}", dtype=torch.bfloat16)

        def function(x):
            assert torch.backends.cudnn.benchmark
            return layer(x) + torch.compiler.is_compiling()

        backend = "inductor" if "{device}" == "cuda" else "eager"
        callables = {{
            "function": function,
            "module": torch.compile(layer, backend=backend),
            "compiled": torch.compile(function, backend=backend),
        }}
        x = torch.randn(4, 16).to(layer.weight)
        results = kjit.compare(callables, inputs={{"x": x}}, reference=layer, cache="warm")
        print(*(one.status for one in results.problems[0].results))"""
    assert run_python(code) == "ok ok wrong"


def test_work_on_another_stream_is_counted_or_refused(torch, gpu):
    def aside(x, forks, joins):
        stream, here = torch.cuda.Stream(), torch.cuda.current_stream()
        stream.wait_stream(here) if forks else None
        with torch.cuda.stream(stream):
            y = slowly(x)
        here.wait_stream(stream) if joins else None
        return y

    callables = {
        "fault": lambda x: x[torch.full((1,), 10**9, device="cuda")].expand_as(x),
        "here": slowly,
        "joined": lambda x: aside(x, True, True),
        "not joined": lambda x: aside(x, True, False),
        "not forked": lambda x: aside(x, False, False),
        "on the CPU": lambda x: (2 * x.cpu()).cuda(),
    }
    rows = rows_of(
        compare(callables, inputs={"x": torch.randn(64, 4096, device="cuda")}, cache=None)
    )
    assert [name for name, row in rows.items() if row.time_us] == ["here", "joined"]
    assert rows["joined"].time_us > rows["here"].time_us / 2
    assert rows["fault"].status == "fault"
