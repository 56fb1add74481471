"""An LLM's MLP block (gate_up, SiLU, down) with the shipped int4 GEMM, under a CUDA graph.

Run: python examples/python/mlp.py
"""

from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import linear, silu

import kjit

GROUP = 128  # weights along K that share a scale
ACTIVATIONS = Path(__file__).with_name("activations.cu")


class Int4Linear:
    """y = x @ weight.T, with int4 weights and fp8 activations."""

    def __init__(self, gemm: kjit.Op, weight: Tensor, batch: int, gated: bool = False) -> None:
        self.gemm = gemm
        self.quantize = kjit.compile(ACTIVATIONS, f"quantize<{int(gated)}>")
        rows, self.width = weight.shape
        groups = weight.float().view(rows, -1, GROUP)
        scales = (groups.abs().amax(-1, keepdim=True) / 7).half()
        levels = (groups / scales).round().clamp(-8, 7)
        self.dequantized = (levels * scales).view_as(weight)
        nibbles = (levels + 8).to(torch.uint8).view(rows, -1)
        codes = (nibbles[:, 0::2] | nibbles[:, 1::2] << 4).view(torch.int32)
        # This tunes the GEMM for the shape, unless that is stored, and repacks the weights.
        self.weights = gemm.prepare(
            "packed", codes=codes, scales=scales[..., 0], M=batch, K=self.width
        )

    def __call__(self, x: Tensor) -> Tensor:
        codes = x.new_empty(len(x), self.width, dtype=torch.float8_e4m3fn)
        scales = x.new_empty(len(x), dtype=torch.float32)
        self.quantize[len(x), 1024, 4 * self.width, {"pdl": True}](codes, scales, x, self.width)
        return self.gemm(self.weights, A=codes, row_scales=scales)


def torch_mlp(x: Tensor, gate_up: Tensor, down: Tensor) -> Tensor:
    gate, up = linear(x, gate_up).chunk(2, dim=-1)
    return linear(silu(gate) * up, down)


def through_fp8(x: Tensor) -> Tensor:
    scales = x.abs().amax(-1, keepdim=True) / 448
    return (x / scales).to(torch.float8_e4m3fn).float() * scales


def dequantized_mlp(x: Tensor, gate_up: Int4Linear, down: Int4Linear) -> Tensor:
    """The same in fp32, with the activations rounded where the kernels round them."""
    gate, up = linear(through_fp8(x.float()), gate_up.dequantized).bfloat16().float().chunk(2, -1)
    return linear(through_fp8(silu(gate) * up), down.dequantized)


def random_layer(hidden: int, inner: int, device: str) -> tuple[Tensor, Tensor]:
    gate_up, down = (
        torch.randn(2 * inner, hidden, device=device),
        torch.randn(hidden, inner, device=device),
    )
    return (gate_up / hidden**0.5).bfloat16(), (down / inner**0.5).bfloat16()


def error_of(actual: Tensor, expected: Tensor) -> float:
    return float((actual - expected).norm() / expected.norm())


def replay(run: Callable[[], list[Tensor]]) -> tuple[list[Tensor], float]:
    """Captures it in a graph. Returns the replayed outputs, and the median microseconds."""
    run()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        outputs = run()
    events = [torch.cuda.Event(enable_timing=True) for _ in range(102)]
    for event in events:
        graph.replay()
        event.record()
    torch.cuda.synchronize()
    times = sorted(1e3 * a.elapsed_time(b) for a, b in zip(events, events[1:], strict=False))
    return outputs, times[len(times) // 2]


def main() -> None:
    batch, hidden, inner = 8, 5120, 8704
    gemm = kjit.load(kjit.kernel_sources / "quantized" / "int4.toml", tuning="every_shape")
    # Several layers, so that no layer finds its weights in the GPU's cache.
    layers = [random_layer(hidden, inner, "cuda") for _ in range(4)]
    quantized = [
        (Int4Linear(gemm, gate_up, batch), Int4Linear(gemm, down, batch, gated=True))
        for gate_up, down in layers
    ]
    x = torch.randn(batch, hidden, device="cuda", dtype=torch.bfloat16)

    outputs, ours = replay(lambda: [down(gate_up(x)) for gate_up, down in quantized])
    _, theirs = replay(lambda: [torch_mlp(x, gate_up, down) for gate_up, down in layers])
    for output, (gate_up, down) in zip(outputs, quantized, strict=True):
        error = error_of(output, dequantized_mlp(x, gate_up, down))
        print(f"{error:.2%} from the dequantised result")
        assert error < 0.01
    print(f"a block takes {ours / len(layers):.1f} us, and {theirs / len(layers):.1f} us in bf16")
    print(f"int4 is {theirs / ours:.2f} times as fast")


if __name__ == "__main__":
    main()
