"""The perplexity of a model from Hugging Face, with int4 layers and with their dequantised weights.

Run: python examples/python/perplexity.py [MODEL [TOKENS]]
"""

import copy
import sys
from pydoc_data.topics import topics
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import kjit.nn


def dequantized(model: Any) -> Any:
    plain = copy.deepcopy(model)
    for name, layer in model.named_modules():
        if isinstance(layer, kjit.nn.Int4Linear):
            linear = torch.nn.Linear(layer.in_features, layer.out_features, device="meta")
            linear.weight = torch.nn.Parameter(layer.dequantize().to(model.dtype))
            linear.bias = layer.bias
            plain.set_submodule(name, linear)
    return plain


def perplexities(name: str, length: int, **settings: Any) -> dict[str, float]:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float16).to(device)
    text = " ".join(topics["execmodel"].split())  # a chapter of Python's manual
    tokens = torch.tensor(
        [AutoTokenizer.from_pretrained(name).encode(text)[:length]], device=device
    )

    def perplexity(one: Any) -> float:
        with torch.no_grad():
            return float(one(tokens, labels=tokens).loss.exp())

    original = perplexity(model)
    kjit.nn.swap_linears(model, **settings)
    return {
        "original": original,
        "dequantised": perplexity(dequantized(model)),
        "int4": perplexity(model),
    }


if __name__ == "__main__":
    name = sys.argv[1] if len(sys.argv) > 1 else "HuggingFaceTB/SmolLM2-135M-Instruct"
    for kind, value in perplexities(name, int(sys.argv[2]) if len(sys.argv) > 2 else 512).items():
        print(f"{kind:12}{value:.3f}")
