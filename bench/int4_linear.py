"""kjit.nn.Int4Linear in bf16 beside its peers, on single layers and in a Llama.

Run: python3 bench/int4_linear.py [layers] [llama]

It needs what int4_peer.py needs. docs/reference/kernel-figures.md has the results.
"""

import copy
import statistics
import sys
import time
import tomllib
from functools import partial
from typing import Any

import torch
from graph_timing import Side, copies_of, us_of_each
from harness import KERNELS, report
from int4_peer import GROUP, humming_layer, kjit_gemm, random_weights
from torch.nn import functional

import kjit.nn

FP8_SWEEP = KERNELS / "quantized" / "int4.toml"
BATCHES = [1, 8, 16, 17, 32, 40, 64, 65, 96, 100, 128, 150, 192, 200, 256, 2048]


class TorchInt4(torch.nn.Module):  # type: ignore[misc]
    """PyTorch's own W4A16, on the weights of a symmetric Int4Linear."""

    def __init__(self, layer: kjit.nn.Int4Linear) -> None:
        super().__init__()
        state = layer.state_dict()
        pairs, scales = state["weight"].view(torch.uint8), state["scales"].T.bfloat16()
        self.packed = torch._convert_weight_to_int4pack(pairs << 4 | pairs >> 4, 8)
        self.scales = torch.stack([scales, torch.zeros_like(scales)], -1)

    def forward(self, x: Any) -> Any:
        return torch._weight_int4pack_mm(x, self.packed, GROUP, self.scales)


def time_layer(name: str, n: int, k: int, fp8_op: kjit.Op) -> list[float]:
    """For each batch up to 256, the time over that of the faster W4A16 peer."""
    codes, scales, weights = random_weights(n, k)
    layer = kjit.nn.Int4Linear(k, n, bias=False, zero_points=False)
    layer.load_state_dict({"weight": codes, "scales": scales}, strict=False)
    start = time.perf_counter()
    kjit.nn.tune(layer, max_batch=max(BATCHES))
    report(f"{name}, tuning", f"{time.perf_counter() - start:.0f} s")
    copies = range(copies_of(codes))
    peers: dict[str, list[Any]] = {
        "kjit": [copy.deepcopy(layer) for _ in copies],
        "Humming": [humming_layer(codes, scales, "bfloat16") for _ in copies],
        "PyTorch": [TorchInt4(layer) for _ in copies],
        "cuBLAS": [partial(functional.linear, weight=weights.bfloat16()) for _ in copies],
    }
    fp8 = [kjit_gemm(fp8_op, codes, scales) for _ in copies]
    ratios = []
    for m in BATCHES:
        a = torch.randn(m, k).to(torch.float8_e4m3fn)
        expected = a.float() @ weights.T
        sides: dict[str, Side] = {
            key: (one, (a.bfloat16(),), expected) for key, one in peers.items()
        }
        if m <= 16:
            sides["fp8"] = fp8, (a, torch.ones(m)), expected
        if m > 256:
            del sides["PyTorch"]  # so slow that the GPU would cool down
        us = dict(zip(sides, us_of_each(list(sides.values())), strict=True))
        ours = us.pop("kjit")
        others = " ".join(f"{key} {ours / one:.2f}" for key, one in us.items())
        report(f"{name} M={m}", f"{ours:.1f} us, over: {others}")
        if m <= 256:
            ratios.append(ours / min(us["Humming"], us["PyTorch"]))
    return ratios


def layers() -> None:
    kjit.sweep(FP8_SWEEP, set={"M": [8, 16]}, progress=False)
    op = kjit.load(FP8_SWEEP, progress=False)
    problems = tomllib.loads(FP8_SWEEP.read_text())["problem"]
    ratios = [r for one in problems for r in time_layer(one["name"], one["N"], one["K"], op)]
    ahead = f"{sum(r < 1 for r in ratios)} of {len(ratios)}, at worst {max(ratios):.2f}"
    report("ahead of both W4A16 peers", ahead, "all")
    report("geometric mean", f"{statistics.geometric_mean(ratios):.2f}")


class Block(torch.nn.Module):  # type: ignore[misc]
    """A layer of Llama 3 8B, which decodes the last token of a full cache."""

    def __init__(self) -> None:
        super().__init__()
        linear = partial(torch.nn.Linear, bias=False)
        self.q, self.k, self.v, self.o = (linear(4096, n) for n in (4096, 1024, 1024, 4096))
        self.gate, self.up, self.down = (
            linear(4096, 14336),
            linear(4096, 14336),
            linear(14336, 4096),
        )
        self.norms = torch.nn.ModuleList(torch.nn.RMSNorm(4096) for _ in range(2))
        self.register_buffer("cache", torch.randn(2, 16, 8, 512, 128))
        self.register_buffer("turns", torch.randn(2, 128))

    def rotate(self, x: Any) -> Any:
        x = x.view(len(x), 8, -1, 128)
        return x * self.turns[0] + torch.cat([-x[..., 64:], x[..., :64]], -1) * self.turns[1]

    def forward(self, x: Any) -> Any:
        normed, (keys, values) = self.norms[0](x), self.cache[:, : len(x)]
        keys[:, :, -1:] = self.rotate(self.k(normed))
        values[:, :, -1] = self.v(normed).view(-1, 8, 128)
        mixed = functional.scaled_dot_product_attention(self.rotate(self.q(normed)), keys, values)
        x = x + self.o(mixed.flatten(1))
        normed = self.norms[1](x)
        return x + self.down(functional.silu(self.gate(normed)) * self.up(normed))


class NoWork(torch.nn.Module):  # type: ignore[misc]
    """In a linear layer's place, it leaves the time of the rest of the model."""

    def __init__(self, n: int) -> None:
        super().__init__()
        self.y = torch.randn(16, n).bfloat16()

    def forward(self, x: Any) -> Any:
        return self.y[: len(x)]


def llama() -> None:
    head = torch.nn.Linear(4096, 128256, bias=False)
    ours = torch.nn.Sequential(
        *(Block() for _ in range(8)), torch.nn.RMSNorm(4096), head
    ).bfloat16()
    theirs, plain, rest = (copy.deepcopy(ours) for _ in range(3))
    for name in kjit.nn.swap_linears(ours, skip=["9"], zero_points=False):
        layer = ours.get_submodule(name)
        theirs.set_submodule(name, TorchInt4(layer))
        plain.get_submodule(name).weight.copy_(layer.dequantize())
        rest.set_submodule(name, NoWork(layer.out_features))
    kjit.nn.tune(ours, max_batch=16)
    for batch, target in ((1, "1.3"), (16, "1.5")):
        x = torch.randn(batch, 4096).bfloat16()
        sides: list[Side] = [([one], (x,), plain(x).float()) for one in (ours, theirs, plain)]
        *us, rest_us = us_of_each([*sides, ([rest], (x,), rest(x).float())], 0.03)
        rates = "{:.0f}; PyTorch's int4 {:.0f}, bf16 {:.0f}".format(*(1e6 * batch / t for t in us))
        report(f"tokens/s at batch {batch}", f"{rates}: {min(us[1:]) / us[0]:.3f}", target)
        linear_us = ", ".join(f"{one - rest_us:.0f}" for one in us)
        report("  us in their linear layers", f"{linear_us}; in the rest {rest_us:.0f}")


if __name__ == "__main__":
    print(torch.cuda.get_device_name())
    with torch.no_grad(), torch.device("cuda"), torch.cuda.stream(torch.cuda.Stream()):
        for part in (layers, llama):
            if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
                part()
