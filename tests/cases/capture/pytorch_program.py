"""A program for `kjit capture`: PyTorch's own kernels, or with an argument an extension's."""

import sys
from pathlib import Path

import torch
from torch.utils.cpp_extension import load_inline

torch.manual_seed(0)
if len(sys.argv) == 1:
    x = torch.randn(300, 1000, device="cuda", requires_grad=True)
    y = torch.nn.functional.gelu(x).softmax(-1)
    (y.T + x.T.contiguous()).square().sum().backward()
    print(y.max().item(), x.grad.abs().sum().item())
else:
    extension = load_inline(
        "rmsnorm_extension",
        cpp_sources="""#include <pybind11/pybind11.h>
            void run_rmsnorm(long y, long x, long w, int rows, int width);""",
        cuda_sources=Path(__file__).with_name("rmsnorm.cu").read_text(),
        functions="run_rmsnorm",
        extra_cuda_cflags=["-U__CUDA_NO_BFLOAT16_CONVERSIONS__"],
        with_pytorch_error_handling=False,
        no_implicit_headers=True,
    )
    w = torch.randn(4096, device="cuda", dtype=torch.bfloat16)
    for rows in (16, 256):
        x = torch.randn(rows, 4096, device="cuda", dtype=torch.bfloat16)
        y = torch.empty_like(x)
        extension.run_rmsnorm(y.data_ptr(), x.data_ptr(), w.data_ptr(), rows, 4096)
        print(y.float().abs().sum().item())
