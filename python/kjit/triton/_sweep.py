"""Writes the sweep for some configurations of a Triton kernel, on calls of one signature."""

import json
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from .._autotune import AutotunedOp, make_op
from .._errors import CompileError, Unsupported
from .._kernel import compile, inline
from .._memory import ALIGNMENT, view_dimensions
from .._reference import Function
from .._results import Value
from ._descriptors import descriptor_args, descriptor_dimensions
from ._launch import GRID
from ._reference import names_taken_by, over_buffers
from ._signature import LARGEST_SMALL_BUFFER, Signature
from ._source import Source

Row = dict[str, Value]


def without_search(settings: Mapping[str, Any]) -> dict[str, Any]:
    """For a quiet sweep that tries every one of its configurations."""
    return {**settings, "strategy": None, "budget": "", "progress": False}


def _refuse_options_with_files(values: Mapping[str, Any]) -> None:
    if files := {"extern_libs", "ir_override"} & values.keys():
        raise Unsupported(f"kjit cannot follow the files in the option {min(files)}")


def as_params(source: Source, names: Sequence[str], values: Mapping[str, Any]) -> Row:
    """Integers stay numbers, for a search to model. An empty text leaves a name to its default."""
    _refuse_options_with_files(values)
    return {
        name: ""
        if name not in values
        else values[name]
        if type(values[name]) is int
        else source.expression(values[name])
        for name in names
    }


class Compiled(NamedTuple):
    row: Row
    metadata: dict[str, str]

    def numbers(self) -> dict[str, int]:
        """What a launch must know, such as the block's size."""
        return {name: int(value) for name, value in self.metadata.items() if value.isdigit()}


class Sweep:
    """`rows` are its configurations. Each has the `tuned` constants and options, which are compiled
    in, and any arguments and sizes of the grid that are not the call's to give.
    """

    def __init__(
        self,
        name: str,
        source: Source,
        signature: Signature,
        tuned: list[str],
        rows: list[Row],
        is_searched: bool,
    ) -> None:
        self.name, self.signature, self.tuned, self.rows = name, signature, tuned, rows
        fixed = {name: value for name, value in signature.constants.items() if name not in tuned}
        _refuse_options_with_files(fixed)
        self.path = inline(source.text(signature.types(), fixed))
        self.sample = self._compile_sample(5 if is_searched else 16)
        if any(one.metadata["makes_pointers"] == "1" for one in self.sample):
            raise Unsupported(
                f"kjit cannot tell what memory {name} uses, since it makes pointers from integers"
            )
        self.uses = dict.fromkeys(signature.passed, "")
        for one in self.sample:
            for parameter, use in json.loads(one.metadata["uses"]).items():
                self.uses[parameter] += use
        self.written = [
            name
            for name, one in signature.passed.items()
            if one.place and one.place.buffer and "w" in self.uses[name]
        ]

    def _compile_sample(self, size: int) -> list[Compiled]:
        """Some from all over the list, which show what the kernel reads and writes."""

        def compile_row(row: Row) -> Compiled | CompileError:
            defines = {name: row[name] for name in self.tuned}
            try:
                kernel = compile(self.path, self.name, defines=defines, compiler="triton")
            except CompileError as error:
                return error
            return Compiled(row, kernel._metadata)

        step = -(-len(self.rows) // size)
        errors = []
        with ThreadPoolExecutor(size) as threads:
            for first in range(step):
                outcomes = list(threads.map(compile_row, self.rows[first::step]))
                if sample := [one for one in outcomes if isinstance(one, Compiled)]:
                    return sample
                errors += [one for one in outcomes if isinstance(one, CompileError)]
        raise errors[0]

    def buffer_of(self, parameter: str) -> str:
        place = self.signature.passed[parameter].place
        return place.buffer if place else ""

    def only_written(self) -> list[str]:
        """The buffers that the kernel never reads."""
        read = {self.buffer_of(name) for name, use in self.uses.items() if "r" in use}
        return sorted({self.buffer_of(name) for name in self.written} - read)

    def _outputs_for(self, reference: Function) -> set[str]:
        """Those of which the reference gives every element, whatever they held."""
        taken = names_taken_by(reference, self.signature)
        kept = {
            one.place.buffer
            for name, one in self.signature.passed.items()
            if one.place and (name in taken or one.place.is_view)
        }
        return set(self.only_written()) - kept

    def _declare(self, outputs: set[str]) -> tuple[dict[str, Any], dict[str, Value], list[str]]:
        """The buffers, the dimensions, and the conditions under which the hints are true."""
        buffers: dict[str, Any] = {}
        dimensions: dict[str, Value] = {name: 1 for name in GRID if name not in self.rows[0]}
        where = []
        written = set(map(self.buffer_of, self.written))
        for parameter, (
            name,
            kind,
            _,
            hints,
            rank,
            place,
            has_variants,
        ) in self.signature.passed.items():
            dimensions |= dict.fromkeys(descriptor_dimensions(parameter, rank), 1)
            if place is None and parameter not in self.rows[0]:
                dimensions[name] = type(self.signature.arguments[name])(1)
                where += [f"{name} % 16 == 0"] * ("D" in hints)
            if place is None or not place.buffer:
                continue
            item_bytes = 1 if kind == "bool" or "f8" in kind else int(kind.lstrip("biuf")) // 8
            shape = [f"{place.buffer}_size{axis}" for axis in range(place.rank)]
            extent = shape
            if place.is_view:
                shape = [f"{place.buffer}_count"]
                dimensions |= dict.fromkeys(view_dimensions(name, place.rank), 1)
                where += [f"{name}_offset * {item_bytes} % {ALIGNMENT} == 0"] * ("D" in hints)
                extent = [f"{name}_stride{i} * ({name}_size{i} - 1)" for i in range(place.rank)]
                extent = [f"({' + '.join(['1', *extent])})"]
            if "S" in hints:
                where.append(f"{' * '.join([str(item_bytes), *extent])} <= {LARGEST_SMALL_BUFFER}")
            dimensions |= dict.fromkeys(shape, 1)
            role = (
                "out" if place.buffer in outputs else "inout" if place.buffer in written else "in"
            )
            declared = {"type": kind, "shape": shape, "role": role, "align": item_bytes}
            buffers.setdefault(place.buffer, declared)
            if has_variants:  # they agree with each other, and a probe would spoil that
                if role != "in":
                    raise Unsupported(f"kjit cannot tune '{parameter}', which the kernel writes")
                declared["domain"] = "fill"
                del dimensions[f"{name}_offset"]
            if "D" in hints:
                buffers[place.buffer]["align"] = ALIGNMENT
        return buffers, dimensions, where

    def _launch(self, scratch: str) -> dict[str, Any]:
        args: list[Any] = []
        has_maps = bool(self.sample[0].numbers()["has_tensor_maps"])
        for parameter, (name, kind, _, _, rank, place, _) in self.signature.passed.items():
            if place is None:
                args.append(f"{kind}({name})")
                continue
            pointer = f"{place.buffer} + {name}_offset" if place.is_view else place.buffer or "null"
            args += descriptor_args(parameter, rank, pointer, has_maps) if rank else [pointer]
        # Triton adds pointers to scratch memory, as for tensor descriptors, and for a profiler.
        hidden = [f"{scratch} if triton_scratch else null", "null"]
        return {
            "source": self.path,
            "compiler": "triton",
            "entry": self.name,
            "defines": self.tuned,
            "grid": ["grid_x * triton_ctas", *GRID[1:]],
            "cluster": "triton_ctas",
            "block": "triton_threads",
            "shared_bytes": "triton_shared",
            "cooperative": "triton_cooperative",
            "pdl": "triton_pdl",
            "args": args + hidden,
        }

    def op(
        self,
        settings: Mapping[str, Any],
        reference: Function | Compiled | None,
        job: str | None = None,
        has_hooks: bool = False,
    ) -> AutotunedOp:
        """A hook may give an output the values that some configurations start from."""
        keys = dict(settings)
        if not (keys["strategy"] or keys["budget"]) and len(self.rows) > 1:
            keys["budget"] = len(self.rows)  # a search checks some while the others compile
        outputs = self._outputs_for(reference) if callable(reference) and not has_hooks else set()
        buffers, dimensions, where = self._declare(outputs)
        if callable(reference):
            inputs = [name for name in buffers if name not in outputs]
            keys["reference"] = over_buffers(
                reference, self.signature, self.written, inputs, [*dimensions]
            )
        scratch = {"type": "u8", "role": "scratch", "align": 128}
        size = " * ".join(["triton_scratch", "triton_ctas", *GRID])
        buffers["triton_memory"] = scratch | {"count": f"max(1, {size})"}
        if isinstance(reference, Compiled):
            numbers = {f"triton_{name}": value for name, value in reference.numbers().items()}
            derive = {name: repr(value) for name, value in (reference.row | numbers).items()}
            keys["reference"] = self._launch("peer_memory") | {"derive": derive, "peer": True}
            size = " * ".join(derive[name] for name in ("triton_scratch", "triton_ctas", *GRID))
            buffers["peer_memory"] = scratch | {"count": f"max(1, {size})"}
        keys |= self._launch("triton_memory") | {
            "constants": {f"triton_{name}": name for name in self.sample[0].numbers()},
            "configs": self.rows,
            "where": where,
            "problem": dimensions,
            "buffers": buffers,
            "probe_shapes": False,
        }
        return make_op(keys, job, is_judged=callable(reference))
