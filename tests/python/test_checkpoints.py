"""Layers are packed by the libraries' own code, from weights that int4 holds exactly."""

import ast
import math
import os
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
from conftest import PROJECT, run_python

import kjit

TOOLCHAINS = PROJECT / "build" / "toolchains"
OUTPUTS = 32


def installed(path):
    if not (TOOLCHAINS / path).exists() and not os.environ.get("CI"):
        pytest.skip(f"scripts/setup has not installed {path}")
    return TOOLCHAINS / path


def definition(path, name, **scope):
    """One class or function of a package that is too heavy to import."""
    import numpy
    import torch

    nodes = ast.walk(ast.parse(installed(path).read_text()))
    node = next(one for one in nodes if getattr(one, "name", None) == name)
    transformers = SimpleNamespace(pytorch_utils=SimpleNamespace(Conv1D=()))
    scope.update(torch=torch, t=torch, nn=torch.nn, np=numpy, math=math, transformers=transformers)
    exec(compile(ast.Module([node], []), path, "exec"), scope)
    return scope[name]


def random_layer(torch, inputs=256, size=64, sym=False, act_order=False, least_zero=0):
    torch.manual_seed(0)
    groups = torch.arange(inputs, dtype=torch.int32) // (inputs if size == -1 else size)
    shape = (OUTPUTS, int(groups[-1]) + 1)
    groups = groups[torch.randperm(inputs)] if act_order else groups
    scales = torch.randint(1, 128, shape) / 1024
    zeros = torch.full(shape, 8.0) if sym else torch.randint(least_zero, 16, shape).float()
    weight = (torch.randint(16, (OUTPUTS, inputs)) - zeros[:, groups]) * scales[:, groups]
    linear = torch.nn.Linear(inputs, OUTPUTS)
    linear.weight.data = weight
    config = dict(quant_method="gptq", bits=4, group_size=size, sym=sym, desc_act=act_order)
    return SimpleNamespace(**locals())


def pack_with_auto_gptq(layer, bits=4):
    path = "auto-gptq/auto_gptq/nn_modules/qlinear/qlinear_cuda.py"
    absent = dict.fromkeys(["_autogptq_cuda_available", "autogptq_cuda_256", "autogptq_cuda_64"])
    module = definition(path, "QuantLinear", **absent)(
        bits, layer.size, layer.inputs, OUTPUTS, True
    )
    module.pack(layer.linear, layer.scales, layer.zeros.clone(), layer.groups)
    return module.state_dict(), layer.config


def pack_with_gptqmodel(layer, form="gptq_v2", bits=4):
    torch = layer.torch
    module = torch.nn.Module()
    vars(module).update(bits=bits, maxq=2**bits - 1, pack_factor=32 // bits, pack_dtype_bits=32)
    vars(module).update(pack_dtype=torch.int32, pack_np_dtype="int32", pack_np_math_dtype="uint32")
    path = "packers/gptqmodel/nn_modules/qlinear/__init__.py"
    pack = definition(path, "pack_original", THREADPOOLCTL=MagicMock(), _ConvNd=())
    pack(module, layer.linear, layer.scales, layer.zeros, layer.groups)
    if form == "gptq":
        module.qzero_format = MagicMock()
        path, name = "packers/gptqmodel/utils/model.py", "convert_gptq_v2_to_v1_format_module"
        scope = dict(log=MagicMock(), BaseQuantLinear=object, QuantizeConfig=object)
        definition(path, name, **scope)(module, module)
    meta = {"quantizer": ["gptqmodel:7.7.0"]}
    config = dict(checkpoint_format=form, format=form, pack_dtype="int32", meta=meta, rotation=None)
    return module.state_dict(), layer.config | config


def pack_with_awq(layer):
    path = "packers/awq/modules/linear/gemm.py"
    pack = definition(path, "WQLinear_GEMM", get_best_device=lambda: "cpu").from_linear
    size = layer.inputs if layer.size == -1 else layer.size
    module = pack(layer.linear, 4, size, scales=layer.scales.T, zeros=layer.zeros.T)
    config = dict(quant_method="awq", bits=4, group_size=layer.size, zero_point=True)
    return module.state_dict(), config | {"version": "GEMM"}


# Group size, symmetric, act-order.
SCHEMES = [(size, sym, False) for size in (32, 128, 256, -1) for sym in (True, False)]
SCHEMES += [(64, True, True), (64, False, True)]


@pytest.fixture(scope="module")
def compressed(torch, tmp_path_factory):
    """Each scheme's tensors and config. The library imports transformers, so it runs apart."""
    jobs = {}
    for key in SCHEMES:
        size, sym, act_order = key
        layer = random_layer(torch, 512, *key)
        state = {"weight": layer.weight, "weight_scale": layer.scales.bfloat16()}
        state["weight_zero_point"] = (layer.zeros - 8).char()
        weights = dict(num_bits=4, symmetric=sym, group_size=size)
        if act_order:
            state["weight_g_idx"], weights["actorder"] = layer.groups, "group"
        jobs[key] = {f"fc.{name}": tensor for name, tensor in state.items()}, weights
    file = tmp_path_factory.mktemp("compressed") / "layers.pt"
    torch.save(jobs, file)
    run_python(f"""
        import sys, torch
        sys.path += {[str(installed(name)) for name in ("packers", "transformers")]}
        sys.dont_write_bytecode = True
        from compressed_tensors import PackedQuantizationCompressor, QuantizationConfig
        jobs = torch.load({str(file)!r})
        for key, (state, weights) in jobs.items():
            groups = dict(group_0=dict(targets=["Linear"], weights=weights))
            config = QuantizationConfig(config_groups=groups, format="pack-quantized")
            schemes = dict(fc=config.config_groups["group_0"])
            state = PackedQuantizationCompressor().compress(state, schemes)
            jobs[key] = {{name[3:]: state[name] for name in state}}, config.model_dump(mode="json")
        torch.save(jobs, {str(file)!r})
    """)
    return torch.load(file)


def read(tensors, config):
    from kjit.nn._checkpoints import read_layer

    return read_layer(tensors, config)


def assert_reads(layer, tensors, config, device="cpu"):
    weights = read({name: tensor.to(device) for name, tensor in tensors.items()}, config)
    assert weights.dequantize().cpu().equal(layer.weight)
    assert (weights.zeros is None) == layer.sym
    assert (weights.order is not None) == layer.act_order


def assert_refused(tensors, config, cause):
    with pytest.raises(kjit.ArgumentError, match=cause):
        read(tensors, config)


def with_group(config, name="group_0", weights=None, **changes):
    group = config["config_groups"]["group_0"]
    group = group | changes | {"weights": group["weights"] | (weights or {})}
    return config | {"config_groups": config["config_groups"] | {name: group}}


@pytest.mark.parametrize("inputs", [512, 288])
@pytest.mark.parametrize("scheme", SCHEMES, ids=str)
def test_auto_gptqs_layers_are_read_exactly(torch, device, inputs, scheme):
    layer = random_layer(torch, inputs, *scheme, least_zero=1)
    assert_reads(layer, *pack_with_auto_gptq(layer), device)


@pytest.mark.parametrize("form", ["gptq", "gptq_v2"])
@pytest.mark.parametrize("scheme", [(32, True, False), (128, False, True), (32, False, False)])
def test_gptqmodels_layers_are_read_exactly_with_zero_points_of_0(torch, device, form, scheme):
    layer = random_layer(torch, 288, *scheme)
    assert layer.sym or (layer.zeros == 0).any()
    assert_reads(layer, *pack_with_gptqmodel(layer, form), device)


@pytest.mark.parametrize("size", [32, 64, 128, 256, -1])
def test_awqs_layers_are_read_exactly(torch, device, size):
    layer = random_layer(torch, 512, size)
    assert_reads(layer, *pack_with_awq(layer), device)


@pytest.mark.parametrize("scheme", SCHEMES, ids=str)
def test_compressed_tensors_layers_are_read_exactly(torch, device, compressed, scheme):
    assert_reads(random_layer(torch, 512, *scheme), *compressed[scheme], device)


def test_zero_points_that_auto_gptq_damaged_are_refused(torch):
    assert_refused(*pack_with_auto_gptq(random_layer(torch)), "zero point of 0")


@pytest.mark.parametrize("form, label", [("gptq", "gptq_v2"), ("gptq_v2", "gptq")])
def test_a_symmetric_layer_with_the_wrong_gptq_format_is_refused(torch, form, label):
    tensors, config = pack_with_gptqmodel(random_layer(torch, sym=True), form)
    assert_refused(tensors, config | {"checkpoint_format": label, "format": label}, "off by one")


def test_gptq_needs_g_idx_only_for_act_order(torch):
    layer = random_layer(torch, 288, least_zero=1)
    tensors, config = pack_with_auto_gptq(layer)
    del tensors["g_idx"]
    assert_reads(layer, tensors, config)
    assert_refused(tensors, config | {"desc_act": True}, "has no g_idx")
    assert_refused(tensors, config | {"group_size": 128}, "3 groups, and scales for 5")


@pytest.mark.parametrize("bits", [2, 3, 8])
def test_a_layer_of_other_bits_in_a_4_bit_model_is_refused(torch, bits):
    assert_refused(*pack_with_auto_gptq(random_layer(torch, sym=True), bits), "4 bits need")


@pytest.mark.parametrize(
    "pack, key, value",
    [
        (pack_with_auto_gptq, "quant_method", "bitsandbytes"),
        (pack_with_auto_gptq, "quant_method", None),
        (pack_with_auto_gptq, "bits", 8),
        (pack_with_auto_gptq, "checkpoint_format", "marlin"),
        (pack_with_auto_gptq, "format", "bitblas"),
        (pack_with_auto_gptq, "is_marlin_format", True),
        (pack_with_auto_gptq, "pack_dtype", "int16"),
        (pack_with_auto_gptq, "rotation", "hadamard"),
        (pack_with_awq, "version", "GEMV"),
        (pack_with_awq, "version", "marlin"),
        (pack_with_awq, "backend", "llm-awq"),
        (pack_with_awq, "group_size", None),
    ],
)
def test_other_formats_are_refused_by_name(torch, pack, key, value):
    tensors, config = pack(random_layer(torch, sym=True))
    assert_refused(tensors, config | {key: value}, f"{key}|{value}")


def test_other_compressed_tensors_schemes_are_refused_by_name(compressed):
    tensors, config = compressed[128, True, False]
    for key, value in [("num_bits", 8), ("type", "float"), ("strategy", "block")]:
        assert_refused(tensors, with_group(config, weights={key: value}), key)
    for key, value in [
        ("format", "marlin-24"),
        ("sparsity_config", {"format": "sparse-24-bitmask"}),
        ("transform_config", {"config_groups": {"u": {"type": "hadamard"}}}),
        ("kv_cache_scheme", {"num_bits": 8}),
    ]:
        assert_refused(tensors, config | {key: value}, f"{key}|-24")
    assert_refused(tensors, with_group(config, input_activations={"dynamic": False}), "statically")
    assert_refused(tensors, with_group(config, weights={"symmetric": False}), "weight_zero_point")
    assert_refused(tensors, with_group(config, weights={"group_size": 64}), "group_size")


def test_a_mixed_models_layers_are_told_apart_by_their_shapes(torch, compressed):
    tensors, config = compressed[128, True, False]
    config = with_group(config, "wide", {"num_bits": 8}) | {"format": "mixed-precision"}
    config = with_group(config, "fine", {"group_size": 32})
    for scheme in [(128, True, False), (32, True, False)]:
        assert_reads(random_layer(torch, 512, *scheme), compressed[scheme][0], config)
    wide = tensors | {"weight_packed": tensors["weight_packed"].repeat(1, 2)}
    assert_refused(wide, config, "4 bits need")


def test_missing_extra_and_misshapen_tensors_are_refused(torch, compressed):
    layer = random_layer(torch, act_order=True)
    layers = [pack_with_gptqmodel(layer), pack_with_awq(random_layer(torch))]
    for tensors, config in [*layers, compressed[64, False, True]]:
        assert_refused(tensors | {"lora_A": torch.ones(1)}, config, "lora_A")
        for name in set(tensors) - {"bias"}:
            assert_refused({key: tensors[key] for key in tensors if key != name}, config, name)
            assert_refused(tensors | {name: tensors[name].short()}, config, name)
            assert_refused(tensors | {name: tensors[name][..., :-1]}, config, "shape|groups")
