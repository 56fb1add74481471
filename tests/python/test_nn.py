"""kjit.nn, on the host back end and on a GPU."""

import copy
import itertools
import os
import re

import pytest
from conftest import PROJECT, run_python
from test_llama import TRANSFORMERS

import kjit

LAYOUTS = list(itertools.product([32, 64, 128], [False, True], [False, True]))


@pytest.fixture
def nn(torch):
    import kjit.nn

    torch.manual_seed(0)
    return kjit.nn


def error_of(actual, expected):
    return float((actual.float() - expected).norm() / expected.norm())


def product(layer, x):
    return x.float() @ layer.dequantize().T + (0 if layer.bias is None else layer.bias.float())


def block(torch, device):
    layers = [torch.nn.Linear(48, 48), torch.nn.ReLU(), torch.nn.Linear(48, 48)]
    return torch.nn.Sequential(*layers).to(device, torch.bfloat16)


def awq_layer(torch, rows, columns):
    """Every nibble of a word is the same, so their order does not matter."""
    return {
        "qweight": torch.full((columns, rows // 8), 0x33333333, dtype=torch.int32),
        "qzeros": torch.full((columns // 32, rows // 8), 0x11111111, dtype=torch.int32),
        "scales": torch.full((columns // 32, rows), 0.25).half(),
    }


AWQ = {"quant_method": "awq", "bits": 4, "group_size": 32, "version": "gemm", "zero_point": True}


@pytest.mark.parametrize(("group_size", "zero_points", "fp8"), LAYOUTS)
def test_weights_are_rounded_to_the_nearest_level(torch, nn, group_size, zero_points, fp8):
    linear = torch.nn.Linear(272, 21)
    linear.weight.data[3] = 0
    linear.weight.data[4].abs_()
    layer = nn.Int4Linear.from_float(
        linear, group_size=group_size, zero_points=zero_points, fp8=fp8
    )
    steps = layer.state_dict()["scales"].float().repeat_interleave(group_size, 1)[:, :272]
    assert ((layer.dequantize() - linear.weight).abs() <= 0.51 * steps).all()
    assert steps.max() <= linear.weight.abs().max() / 6.99


@pytest.mark.parametrize(
    ("dtype", "group_size", "zero_points", "fp8"),
    [("float16", 32, True, False), ("bfloat16", 64, False, True), ("float16", 128, True, True)],
)
def test_a_layer_gives_the_dequantised_product(
    torch, nn, device, dtype, group_size, zero_points, fp8
):
    linear = torch.nn.Linear(272, 21, bias=zero_points).to(device, getattr(torch, dtype))
    layer = nn.Int4Linear.from_float(
        linear, group_size=group_size, zero_points=zero_points, fp8=fp8
    )
    x = torch.randn(2, 3, 272).to(linear.weight)
    y = layer(x)
    assert (y.shape, y.dtype) == ((2, 3, 21), x.dtype)
    if fp8:
        assert error_of(y, product(layer, x)) > 0.01
        scales = x.float().abs().amax(-1, keepdim=True) / 448
        x = (x / scales).to(torch.float8_e4m3fn).float() * scales
    assert error_of(y, product(layer, x)) < 0.004


def test_a_layer_takes_what_a_linear_layer_takes(torch, nn, device):
    layer = nn.Int4Linear.from_float(block(torch, device)[0])
    x = torch.randn(4, 100, device=device).bfloat16()
    for one in (
        x[0, :48],
        x[:, 1:49],
        x[:, :96:2],
        x.flatten()[1:49][None],
        x[:1, :48].expand(3, 48),
    ):
        assert error_of(layer(one), product(layer, one)) < 0.004
    assert layer(x[:0, :48]).shape == (0, 48)
    with torch.autocast(device, torch.bfloat16):
        assert torch.equal(layer(x[:, :48].float()), layer(x[:, :48]))
    with pytest.raises(kjit.ArgumentError, match="not torch.float32"):
        layer(x[:, :48].float())
    with pytest.raises(kjit.ArgumentError, match=r"has 48 inputs, but x is \[4, 64\]"):
        layer(x[:, :64])
    with pytest.raises(RuntimeError, match="autograd"):
        layer(x[:, :48].clone().requires_grad_()).sum().backward()


def test_a_state_dict_restores_a_layer_of_any_layout(torch, nn, device):
    source = nn.Int4Linear.from_float(torch.nn.Linear(80, 21), group_size=32, zero_points=False)
    order = torch.randperm(80, dtype=torch.int32)
    state = source.state_dict() | {"order": order}
    assert list(state) == ["weight", "scales", "zeros", "order", "bias"]
    for layer in (
        nn.Int4Linear(80, 21, device=device, fp8=True),
        nn.Int4Linear(80, 21, device="meta"),
    ):
        layer.load_state_dict(state, assign=True)
        layer = copy.deepcopy(layer).to(device, torch.bfloat16)
        assert torch.equal(layer.dequantize()[:, order].cpu(), source.dequantize())
        assert torch.equal(layer.state_dict()["scales"].cpu(), state["scales"])
    x = torch.randn(3, 80, device=device).bfloat16()
    assert error_of(layer(x), product(layer, x)) < 0.004

    address = layer.packed.data_ptr()
    layer.load_state_dict(state | {"scales": 2 * state["scales"]})
    assert layer.packed.data_ptr() == address
    for wrong, cause in [
        ({"zeros": state["zeros"] - 1}, "has zero points, but the layer does not; pass assign"),
        ({"scales": torch.ones(21, 1), "zeros": state["zeros"][:, :1]}, "has groups of 128"),
        ({"order": order // 2}, "no permutation"),
        ({"weight": state["weight"][1:]}, r"not int32 \[21, 10\]"),
        ({"zeros": torch.full((21, 3), 16, dtype=torch.uint8)}, "up to 15"),
        ({"scales": torch.ones(21, 5)}, "no size of group"),
        ({"scales": torch.full((21, 3), 1e6)}, "float16 cannot hold"),
    ]:
        with pytest.raises(RuntimeError, match=cause):
            layer.load_state_dict(state | wrong)
    assert torch.equal(layer.dequantize()[:, order].cpu(), 2 * source.dequantize())


def test_a_state_dict_may_come_a_tensor_at_a_time_but_may_lack_none(torch, nn):
    source = nn.Int4Linear.from_float(torch.nn.Linear(96, 21), group_size=32)
    state = source.state_dict()
    for names, device in itertools.product([state, [*state][::-1]], ["cpu", "meta"]):
        layer = nn.Int4Linear(96, 21, device=device, group_size=32 if device == "cpu" else 128)
        for name in names:
            layer.load_state_dict({name: state[name]}, strict=False, assign=device == "meta")
        assert torch.equal(layer.dequantize(), source.dequantize())
    del state["zeros"]
    with pytest.raises(RuntimeError, match='Missing key.*"zeros"'):
        layer.load_state_dict(state)


def test_a_state_dict_is_copied_into_any_layout_that_can_hold_it(torch, nn):
    source = nn.Int4Linear.from_float(torch.nn.Linear(32, 8), zero_points=False)
    reordered = source.state_dict() | {"order": torch.randperm(32, dtype=torch.int32)}
    layer = nn.Int4Linear(32, 8, group_size=32)
    with pytest.raises(RuntimeError, match="has reordered activations"):
        layer.load_state_dict(reordered)
    layer.load_state_dict(reordered | {"zeros": reordered["zeros"] - 1}, assign=True)
    addresses = layer.packed.data_ptr(), layer.order.data_ptr()
    layer.load_state_dict(source.state_dict())
    assert addresses == (layer.packed.data_ptr(), layer.order.data_ptr())
    assert torch.equal(layer.dequantize(), source.dequantize())


def test_int4_and_plain_weights_are_not_taken_for_each_other(torch, nn):
    plain = torch.nn.Linear(32, 8)
    layer = nn.Int4Linear.from_float(plain)
    with pytest.raises(RuntimeError, match="size mismatch for weight"):
        plain.load_state_dict(layer.state_dict(), strict=False)
    with pytest.raises(RuntimeError, match="the weight is not int32"):
        layer.load_state_dict(plain.state_dict(), strict=False)


def test_swapping_says_what_it_would_lose_or_cannot_find(torch, nn):
    parts = {"embed": torch.nn.Embedding(8, 48), "mlp": block(torch, "cpu")}
    model = torch.nn.ModuleDict(parts | {"decoder": torch.nn.Linear(48, 8)})
    model.decoder.weight = model.embed.weight
    model.mlp[2].register_forward_hook(lambda *_: None)
    with pytest.raises(kjit.ArgumentError, match="'mlp.2': it has hooks"):
        nn.swap_linears(model)
    with pytest.raises(kjit.ArgumentError, match="matches 'mpl'"):
        nn.swap_linears(model, skip="mpl")
    with pytest.raises(kjit.ArgumentError, match="left to swap"):
        nn.swap_linears(model, skip="mlp")
    with pytest.raises(kjit.ArgumentError, match="call swap_linears first"):
        nn.tune(model.bfloat16())
    assert nn.swap_linears(model, skip="mlp", head=True) == ["decoder"]
    with pytest.raises(AttributeError, match="call its `dequantize`"):
        _ = model.decoder.weight


def test_swapping_replaces_all_the_chosen_layers_or_none(torch, nn):
    shared = torch.nn.Linear(32, 8)
    layers = {
        "a": shared,
        "b": shared,
        "odd": torch.nn.Linear(24, 8),
        "lm_head": torch.nn.Linear(32, 8),
    }
    model = torch.nn.ModuleDict(layers)
    with pytest.raises(kjit.ArgumentError, match="'odd': in_features must be a multiple of 16"):
        nn.swap_linears(model)
    assert model.a is shared
    assert nn.swap_linears(model, skip=["o*"]) == ["a", "b"]
    assert isinstance(model.a, nn.Int4Linear) and model.a is model.b


def test_a_checkpoint_fills_the_whole_model(torch, nn):
    parts = {"up": torch.nn.Linear(64, 16, bias=False), "embed": torch.nn.Embedding(5, 16)}
    model = torch.nn.ModuleDict(parts | {"head": torch.nn.Linear(16, 5, bias=False)})
    model.head.weight = model.embed.weight
    checkpoint = {f"up.{key}": one for key, one in awq_layer(torch, 16, 64).items()}
    with pytest.raises(kjit.ArgumentError, match="model's name 'embed.weight'"):
        nn.swap_linears(model, checkpoint, AWQ)
    checkpoint["embed.weight"] = torch.ones(5, 16)
    with pytest.raises(kjit.ArgumentError, match="cannot swap 'up'.*8"):
        nn.swap_linears(model, checkpoint, AWQ | {"bits": 8})
    with pytest.raises(kjit.ArgumentError, match="no place for the checkpoint's 'act.scales'"):
        nn.swap_linears(model, checkpoint | {"act.scales": torch.ones(16)}, AWQ)
    assert nn.swap_linears(model, checkpoint, AWQ) == ["up"]
    assert (model.up.dequantize() == 0.5).all() and (model.head.weight == 1).all()


def test_a_tuned_model_runs_from_a_bundle_and_under_torch_compile(torch, nn, device):
    model = block(torch, device)
    nn.swap_linears(model)
    nn.tune(model, max_batch=20)
    nn.save_bundle("int4.kjit", force=device == "cpu")
    x = torch.randn(20, 48, device=device).bfloat16()
    torch.save((model, x, model(x)), "model.pt")
    code = """
        import torch, kjit.nn
        kjit.nn.use_bundle("int4.kjit")
        model, x, y = torch.load("model.pt", weights_only=False)
        compiled = torch.compile(model, backend="aot_eager", fullgraph=True, dynamic=True)
        for rows in range(1, 21):
            torch.testing.assert_close(model(x[:rows]), y[:rows], rtol=0.02, atol=0.01)
        assert torch.equal(compiled(x), y) and torch.equal(compiled(x[:5]), model(x[:5]))
    """
    run_python(code, env=os.environ | {"KJIT_HOME": "unused"})
    assert not os.path.exists("unused")


def test_a_tuned_layer_is_captured_at_any_batch(torch, nn, gpu):
    layer = nn.Int4Linear.from_float(torch.nn.Linear(1024, 520).to("cuda", torch.bfloat16))
    nn.tune(layer, max_batch=700)
    for rows in (1, 9, 33, 100, 255, 257, 700):
        x = torch.randn(rows, 1024, device="cuda").bfloat16()
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            y = layer(x)
        x.normal_()
        graph.replay()
        assert error_of(y, product(layer, x)) < 0.004


def test_the_manuals_examples_run(torch):
    page = (PROJECT / "docs/guides/int4.md").read_text()
    blocks = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert run_python("".join([*blocks, "print(*model(y).shape)"])) == "2 5 64"


def test_a_trained_model_has_the_perplexity_of_its_dequantised_weights(torch):
    if not TRANSFORMERS.exists() and not os.environ.get("CI"):
        pytest.skip("scripts/setup has not installed transformers")
    code = f"""
        import sys
        sys.path += [{str(TRANSFORMERS)!r}, {str(PROJECT / "examples" / "python")!r}]
        sys.dont_write_bytecode = True
        from perplexity import perplexities
        print(*perplexities("distilbert/distilgpt2", 16).values())
    """
    original, dequantised, int4 = map(float, run_python(code).split())
    assert int4 == pytest.approx(dequantised, rel=0.005)
    assert int4 != pytest.approx(original, rel=0.005)
