"""The two Triton kernels of triton_tuning.py, with their spaces, inputs and references."""

import ast
import importlib
import itertools
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import peer_kernels
import torch
import triton
import triton.language as tl

sys.path.append(str(Path(__file__).parent / "real_files"))
from corpus import fetch

SGLANG = "sglang-1.0.1-cp312-cp312-manylinux_2_34_x86_64.whl"
SGLANG_FILE = "sglang/kernels/ops/moe/fused_moe_triton_kernels.py"

Launch = Callable[..., Any]  # takes a kernel, and any keywords that an autotuner would add


class Problem(NamedTuple):
    kernel: Any
    configs: list[Any]
    reference: Callable[..., Any]
    new_launch: Callable[[], Launch]  # on tensors of its own
    copies: int  # how many of those are far larger than the cache


def space(**values: list[int]) -> list[Any]:
    configs = []
    for chosen in itertools.product(*values.values()):
        named = dict(zip(values, chosen, strict=True))
        warps, stages = named.pop("num_warps"), named.pop("num_stages")
        configs.append(triton.Config(named, num_warps=warps, num_stages=stages))
    return configs


def normal(*shape: int) -> Any:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


def matmul(m: int = 1024, n: int = 4096, k: int = 4096) -> Problem:
    def new_launch() -> Launch:
        def grid(meta: dict[str, Any]) -> tuple[int]:
            return (m // meta["BM"] * (n // meta["BN"]),)

        c, a, b = normal(m, n), normal(m, k), normal(n, k)
        return lambda kernel, **more: kernel[grid](c, a, b, m, n, k, k, k, n, **more)

    tiles = {"BM": [32, 64, 128], "BN": [64, 128, 256], "BK": [32, 64], "GROUP": [1, 8]}
    configs = space(**tiles, num_warps=[4, 8], num_stages=[2, 3, 4, 5])
    return Problem(peer_kernels.matmul, configs, lambda a, b: a @ b.T, new_launch, 6)


def download_moe(folder: Path) -> None:
    """Keeps SGLang's kernels, without the rest of SGLang that their file imports."""
    fetch("sglang", SGLANG, folder, re.compile(re.escape(SGLANG_FILE)))
    kernels = [
        ast.unparse(node)
        for node in ast.parse((folder / SGLANG_FILE).read_text()).body
        if isinstance(node, ast.FunctionDef)
        and "triton.jit" in map(ast.unparse, node.decorator_list)
    ]
    imports = "import triton\nimport triton.language as tl"
    (folder / "sglang_moe.py").write_text("\n\n".join([imports, *kernels]))


def moe(folder: Path, tokens: int) -> Problem:
    """The first product of Qwen3-30B-A3B's layer on one of two GPUs, in SGLang's own space."""
    experts, n, k, top = 128, 768, 2048, 8
    sys.path.append(str(folder))
    routes = torch.rand(tokens, experts, generator=torch.manual_seed(0)).topk(top).indices.flatten()

    @cache
    def aligned(rows: int) -> list[Any]:
        """Each expert's routes, padded to whole blocks; each block's expert; and the length."""
        ids: list[int] = []
        owners: list[int] = []
        for expert in range(experts):
            own = (routes == expert).nonzero().flatten().tolist()
            ids += own + [len(routes)] * (-len(own) % rows)
            owners += [expert] * triton.cdiv(len(own), rows)
        lists = ids, owners, [len(ids)]
        return [torch.tensor(one, dtype=torch.int32, device="cuda") for one in lists]

    kernel = triton.heuristics(
        {
            "sorted_token_ids_ptr": lambda meta: aligned(meta["BLOCK_SIZE_M"])[0],
            "expert_ids_ptr": lambda meta: aligned(meta["BLOCK_SIZE_M"])[1],
            "num_tokens_post_padded_ptr": lambda meta: aligned(meta["BLOCK_SIZE_M"])[2],
            "EM": lambda meta: len(meta["sorted_token_ids_ptr"]),
        }
    )(importlib.import_module("sglang_moe").fused_moe_kernel)

    def reference(a_ptr: Any, b_ptr: Any) -> Any:
        every = torch.einsum("tk,enk->ten", a_ptr, b_ptr)
        return every[torch.arange(tokens).repeat_interleave(top), routes].view(tokens, top, n)

    def grid(meta: dict[str, Any]) -> tuple[int]:
        return (meta["EM"] // meta["BLOCK_SIZE_M"] * triton.cdiv(n, meta["BLOCK_SIZE_N"]),)

    def new_launch() -> Launch:
        absent = "a_desc b_desc bias_ptr a_scale_ptr b_scale_ptr topk_weights_ptr add_mask_ptr"
        zero = "bias_e bias_n asm ask bse bsk bsn"
        off = """MUL_ROUTED_WEIGHT use_fp8_w8a8 use_int8_w8a8 use_int8_w8a16 per_channel_quant
            c_sorted swap_ab FUSE_ADD_TO_OUTPUT MASK_OUTPUT FUSE_SUM_ALL_REDUCE"""
        strides = dict(am=k, ak=1, be=n * k, bk=1, bn=k, cm=n, cn=1) | dict.fromkeys(
            zero.split(), 0
        )
        given: dict[str, Any] = dict.fromkeys(absent.split()) | dict.fromkeys(off.split(), False)
        given |= {f"stride_{name}": value for name, value in strides.items()}
        given |= dict(a_ptr=normal(tokens, k), b_ptr=normal(experts, n, k), N=n, K=k)
        given |= dict(c_ptr=normal(tokens, top, n), num_valid_tokens=len(routes), even_Ks=True)
        given |= dict(group_n=0, group_k=0, top_k=top, ROUTER_TOPK=top, compute_type=tl.bfloat16)
        return lambda kernel, **more: kernel[grid](**given, **more)

    configs = space(
        BLOCK_SIZE_M=[16, 32, 64, 128, 256],
        BLOCK_SIZE_N=[32, 64, 128, 256],
        BLOCK_SIZE_K=[64, 128, 256],
        GROUP_SIZE_M=[1, 16, 32, 64],
        num_warps=[4, 8],
        num_stages=[2, 3, 4, 5],
    )
    return Problem(kernel, configs, reference, new_launch, 2)
