"""PyTorch layers with int4 weights, on the shipped GEMM."""

from ._linear import Int4Linear
from ._models import swap_linears, tune
from ._winners import save_bundle, use_bundle

__all__ = ["Int4Linear", "save_bundle", "swap_linears", "tune", "use_bundle"]
