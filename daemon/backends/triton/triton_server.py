"""Compiles Triton kernels for a compile worker, which embeds this file.

At each byte on standard input, it reads request.json, writes reply.json, and sends a byte back. An
empty request asks which Triton this is. Any other has the `arch`, the `tuned` values, and a
`source` as python/kjit/triton/_source.py writes it. The binary goes into kernel.bin.
"""

import __future__

import importlib
import json
import linecache
import math
import os
import shutil
import tempfile
import types
from collections import defaultdict
from functools import reduce
from pathlib import Path
from typing import Any
from unittest import mock

import triton
import triton.language as tl
from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget
from triton.runtime.errors import PTXASError


def describe() -> dict[str, Any]:
    package = Path(triton.__file__).parent
    patterns = ["*.py", "_C/libtriton*", "backends/*/bin/ptxas*", "backends/*/lib/*.*"]
    patterns += [f"{folder}/**/*.py" for folder in ("backends", "compiler", "language", "runtime")]
    files = [str(path) for pattern in patterns for path in sorted(package.glob(pattern))]
    tools = [path for name, path in sorted(os.environ.items()) if name.startswith("TRITON_")]
    return {"version": triton.__version__, "files": files + list(filter(os.path.isfile, tools))}


class Source:
    """Builds the functions again. Values come as Python expressions over `self.names`."""

    def __init__(self, functions: dict[str, dict[str, Any]]) -> None:
        self.functions: dict[str, Any] = {}
        self.names = {
            "functions": self.functions,
            "load": lambda module, *path: reduce(getattr, path, importlib.import_module(module)),
            "module": self.module,
            "tl": tl,
            "inf": math.inf,
            "nan": math.nan,
        }
        for key, function in functions.items():
            self.functions[key] = self.define(key, **function)

    @staticmethod
    def module(members: dict[str, Any]) -> types.ModuleType:
        made = types.ModuleType("module")
        vars(made).update(members)
        return made

    def values(self, expressions: dict[str, str]) -> dict[str, Any]:
        return {name: eval(text, self.names) for name, text in expressions.items() if text}

    def define(self, key: str, name: str, text: str, scope: dict[str, str], decorator: str) -> Any:
        module, file = f"module_{key}", f"<{name} {key}>"
        linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
        namespace = self.values(scope) | {"__name__": module}
        exec(compile(text, file, "exec", __future__.annotations.compiler_flag), namespace)
        namespace[name] = eval(decorator, self.names)(namespace[name])
        return namespace[name]


class Pointers:
    """Follows a kernel's pointers through its TTIR, to the operations that use them."""

    def __init__(self, module: Any) -> None:
        self.flows_to: dict[object, set[object]] = defaultdict(set)
        self.read: set[object] = set()
        self.written: set[object] = set()
        self.makes_pointers = False
        self.loops_and_branches: set[int] = set()
        operations: list[Any] = []
        module.walk(operations.append)
        for operation in reversed(operations):  # so that each comes before those that it holds
            self.visit(operation)

    @staticmethod
    def among(values: list[Any]) -> dict[int, int]:
        """The ids of those that are pointers, by their position from the end."""
        return {
            len(values) - index: value.id()
            for index, value in enumerate(values)
            if "!tt.ptr" in (kind := str(value.get_type())) or "tensordesc" in kind
        }

    def visit(self, operation: Any) -> None:
        name, block = operation.get_name(), operation.get_block()
        if block is None:
            return
        region = block.get_parent().id()
        operands = self.among([*map(operation.get_operand, range(operation.get_num_operands()))])
        results = self.among([*map(operation.get_result, range(operation.get_num_results()))])
        arguments = self.among([*map(block.get_argument, range(block.get_num_arguments()))])
        self.makes_pointers |= name == "tt.int_to_ptr"

        # The values that `for` and `if` carry keep their positions. Those of other control flow
        # are taken for each other.
        def carried(region: int, position: int) -> object:
            return (region, position) if region in self.loops_and_branches else "any"

        regions = [operation.get_region(i).id() for i in range(operation.get_num_regions())]
        if name in ("scf.for", "scf.if"):
            self.loops_and_branches.update(regions)
        for position, value in arguments.items():
            self.flows_to[carried(region, position)].add(value)
        if name.startswith(("scf.", "cf.")) or name in ("tt.call", "tt.return"):
            for inner in regions or [region if name == "scf.yield" else 0]:
                for position, value in operands.items():
                    self.flows_to[value].add(carried(inner, position))
                for position, value in results.items():
                    self.flows_to[carried(inner, position)].add(value)
        elif name in ("tt.load", "tt.descriptor_load", "tt.descriptor_gather"):
            self.read.update(operands.values())
            self.makes_pointers |= bool(results)
        elif results:
            for value in operands.values():
                self.flows_to[value].update(results.values())
        else:
            self.written.update(operands.values())
            if name not in ("tt.store", "tt.descriptor_store", "tt.descriptor_scatter"):
                self.read.update(operands.values())

    def uses_of(self, parameters: list[int]) -> list[str]:
        """For each, "r" if it may be read through, and "w" if it may be written through."""
        self.flows_to["any"] -= set(parameters)
        uses = []
        for parameter in parameters:
            reached: set[object] = set()
            pending: set[object] = {parameter}
            while pending:
                reached |= pending
                pending = set().union(*(self.flows_to[one] for one in pending)) - reached
            uses.append("r" * bool(reached & self.read) + "w" * bool(reached & self.written))
        return uses


def find_uses(ttir: str, backend: Any, names: list[str]) -> dict[str, str]:
    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    Path("kernel.ttir").write_text(ttir)
    module = ir.parse_mlir_module("kernel.ttir", context)
    entry = module.get_function(module.get_entry_func_name())
    pointers = Pointers(module)
    parameters = Pointers.among([*map(entry.args, range(entry.get_num_args()))])
    uses = pointers.uses_of(list(parameters.values()))
    return {
        "uses": json.dumps(dict(zip(names, uses, strict=True))),
        "makes_pointers": str(int(pointers.makes_pointers)),
    }


def describe_tensor_maps(names: list[str], maps: list[dict[str, Any]]) -> dict[str, int]:
    """There are none where Triton passes a descriptor as a pointer and numbers."""
    numbers = {"has_tensor_maps": int(bool(maps))}
    for name, one in zip(names, maps, strict=bool(maps)):
        if one.get("fp4_padded") or "swizzle" not in one:
            raise NotImplementedError(f"kjit cannot make the kind of tensor map that {name} needs")
        numbers[f"{name}_swizzle"] = (0, 32, 64, 128)[one["swizzle"]]
        numbers |= {f"{name}_box{axis}": size for axis, size in enumerate(one["block_size"])}
    return numbers


def compile_kernel(record: dict[str, Any], arch: str, tuned: dict[str, str]) -> dict[str, Any]:
    is_nvidia = arch.startswith("sm_")
    arch = arch.partition(":")[0]
    target = (
        GPUTarget("cuda", int(arch[3:].rstrip("af")), 32)
        if is_nvidia
        else GPUTarget("hip", arch, 64 if arch.startswith("gfx9") else 32)
    )
    backend = triton.compiler.make_backend(target)
    source = Source(record["functions"])
    function = source.functions[record["kernel"]]
    values = source.values(record["values"] | tuned)
    constants = {name: values.pop(name) for name in function.arg_names if name in values}
    if unknown := values.keys() - vars(backend.parse_options(values)).keys():
        raise KeyError(f"{min(unknown)} is neither a parameter nor an option for {arch}")
    signature, hints = {}, {}
    for index, name in enumerate(function.arg_names):
        signature[name], hint = record["types"].get(name, ("constexpr", ""))
        if signature[name].startswith("tensordesc"):  # its value is its block's shape
            signature[name] += f"{list(constants.pop(name))}>"
            hint = ""
        if not triton.knobs.amd.use_buffer_ops:
            hint = hint.replace("S", "")
        if name not in constants:
            hints[index,] = backend.parse_attr(hint)

    kernel = triton.compile(
        triton.compiler.ASTSource(function, signature, constants, hints), target, values
    )
    Path("kernel.bin").write_bytes(kernel.asm[backend.binary_ext])
    launch = kernel.metadata
    if launch.profile_scratch_size:
        raise NotImplementedError("kjit cannot launch a kernel that is instrumented for profiling")
    numbers = {
        "threads": launch.num_warps * target.warp_size,
        "shared": launch.shared,
        "ctas": launch.num_ctas,
        "scratch": getattr(launch, "global_scratch_size", 0),
        "cooperative": launch.launch_cooperative_grid,
        "pdl": getattr(launch, "launch_pdl", False),
    }
    descriptors = [name for name, kind in signature.items() if kind.startswith("tensordesc")]
    numbers |= describe_tensor_maps(descriptors, getattr(launch, "tensordesc_meta", None) or [])
    pointers = [name for name, kind in signature.items() if name in descriptors or kind[0] == "*"]
    metadata = {name: str(int(number)) for name, number in numbers.items()}
    return {
        "name": launch.name,
        "metadata": metadata | find_uses(kernel.asm["ttir"], backend, pointers),
    }


def answer(source: str, arch: str, tuned: dict[str, str]) -> dict[str, Any]:
    """A failure that is not the kernel's ends this process, since an error would be cached."""
    folder = tempfile.mkdtemp(dir=os.getcwd())
    try:
        record = json.loads(source)
        with mock.patch.dict(os.environ, record["environment"], TRITON_CACHE_DIR=folder):
            return compile_kernel(record, arch, tuned)
    except (OSError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, PTXASError) and "error code -" in str(error):
            raise
        causes: list[BaseException] = [error]
        while causes[-1].__cause__:
            causes.append(causes[-1].__cause__)
        return {"error": "\n".join(f"error: {type(one).__name__}: {one}" for one in causes)}
    finally:
        shutil.rmtree(folder)


# Triton would hash its own library for the keys of its cache, which here starts empty each time.
triton.runtime.cache.triton_key = lambda: ""

while os.read(0, 1):
    request = json.loads(Path("request.json").read_bytes())
    Path("reply.json").write_text(json.dumps(answer(**request) if request else describe()))
    os.write(0, b"\0")
