"""Chooses among a kernel's configurations, by a sweep that is written for one call."""

import copy
from collections.abc import Mapping
from typing import Any, NamedTuple

import triton
from triton.tools.tensor_descriptor import TensorDescriptor

from .. import _core
from .._autotune import AutotunedOp
from .._errors import Unsupported
from .._frameworks import framework_of, is_tensor
from .._identity import identity_of
from .._memory import tensors_in
from .._reference import Function
from .._results import Results
from ._launch import Kernel, Launch
from ._peers import choose_peer
from ._signature import Signature, specialise
from ._source import Source
from ._sweep import Row, Sweep, as_params, without_search
from ._variants import gather_variants


def tensor_in(value: Any) -> Any:
    return value.base if isinstance(value, TensorDescriptor) else value


class Chosen(NamedTuple):
    config: Any
    is_for_this_call: bool  # or else it was stored
    is_probed: bool = False  # on this call's data, with the very binary that it will launch


class Tuning:
    """For one state of the kernel's code. `options` has the arguments of Triton's autotuner."""

    def __init__(
        self, kernel: Kernel, options: Any, reference: Function | None, settings: Mapping[str, Any]
    ) -> None:
        if type(kernel.function) is not triton.JITFunction:
            raise Unsupported(f"kjit cannot tune a {type(kernel.function).__name__}")
        self.source = Source(kernel.function)
        self.results: Results | None = None
        self._code = self.source.text({}, {})
        self._kernel, self._options = kernel, options
        self._reference, self._settings = reference, settings
        self._has_hooks = bool(options.reset_to_zero or options.user_defined_pre_hook) or any(
            config.pre_hook for config in options.configs
        )

    def op_for(self, launch: Launch, signature: Signature) -> tuple[AutotunedOp, set[str]]:
        """One that has only this configuration, and the buffers that it writes."""
        sweep = self._sweep([launch], signature, [])
        op = sweep.op(without_search(self._settings), self._reference, has_hooks=self._has_hooks)
        return op, set(map(sweep.buffer_of, sweep.written))

    def choose(self, launches: list[Launch], key: object) -> Chosen:
        if len(launches) == 1:
            return Chosen(launches[0].config, True)
        names = self._names_in_configs(launches)

        def params_of(config: Any) -> Row:
            return as_params(self.source, names, config.all_kwargs())

        settings = {name: one for name, one in self._settings.items() if name != "progress"}
        identity = self._code, [*map(params_of, self._options.configs)], key, settings
        digest = _core.digest(repr(identity) + triton.__version__ + identity_of(self._reference))
        job = f"{self._kernel.function.__name__}-{digest[:10]}"
        tensor = next(filter(is_tensor, map(tensor_in, launches[0].values.values())), None)
        tuned = []
        won = _core.winning_params(job, tensor, lambda: tuned.append(self._tune(launches, job)))
        if won is None:
            return tuned[0]
        for config in [*(launch.config for launch in launches), *self._options.configs]:
            if all(str(won.get(name, one)) == str(one) for name, one in params_of(config).items()):
                return Chosen(config, False)
        return self._tune(launches, job)  # pruning made the stored one up, for another call

    def _names_in_configs(self, launches: list[Launch]) -> list[str]:
        configs = [*self._options.configs, *(launch.config for launch in launches)]
        return list({name: None for config in configs for name in config.all_kwargs()})

    def _sweep(self, launches: list[Launch], signature: Signature, varying: list[str]) -> Sweep:
        names = [*self._names_in_configs(launches), *(name for name, _ in self._kernel.heuristics)]
        blocks = signature.descriptors()
        tuned = [name for name in dict.fromkeys(names) if name not in signature.passed] + blocks
        rows = []
        for launch in launches:
            values = launch.values | {name: launch.values[name].block_shape for name in blocks}
            row = as_params(self.source, tuned, values) | {name: values[name] for name in varying}
            rows.append(row | launch.named_grid() if launches[1:] else row)
        is_searched = bool(self._settings["strategy"] or self._settings["budget"])
        name = self._kernel.function.__name__
        return Sweep(name, self.source, signature, tuned, rows, is_searched)

    def _specialise_all(self, launches: list[Launch]) -> tuple[list[Launch], Signature, list[str]]:
        """Also returns the sweep's names for the numbers that differ between configurations."""
        parameters, first = self._kernel.function.params, launches[0].values
        numbers, tensors = [], []
        for name in (one.name for one in parameters if not one.is_constexpr):
            values = [one.values[name] for one in launches]
            if all(value is first[name] for value in values):
                continue
            if all(map(is_tensor, values)):
                tensors.append(name)
            elif any(type(value) not in (bool, int, float) for value in values):
                raise Unsupported(f"kjit cannot tune '{name}', which is no number or tensor")
            elif len(set(values)) > 1:
                numbers.append(name)
        signature = specialise(parameters, first, numbers)
        for name in tensors:
            launches, signature = gather_variants(name, launches, signature)
        return launches, signature, numbers + signature.variant_offsets()

    def written_by(self, launches: list[Launch]) -> set[str]:
        launches, signature, varying = self._specialise_all(launches)
        return {*self._sweep(launches, signature, varying).written, *self._options.reset_to_zero}

    def _tune(self, launches: list[Launch], job: str) -> Chosen:
        launches, signature, varying = self._specialise_all(launches)
        arguments = dict(signature.arguments)
        if self._has_hooks:
            arguments, launches = self._run_hooks(signature, launches)
        for name in varying:
            del arguments[name]
        sweep = self._sweep(launches, signature, varying)
        # An output may still hold an earlier call's results, and hide that nothing writes it.
        for name in [] if self._reference else sweep.only_written():
            arguments[name] = framework_of(arguments[name]).copy(arguments[name])
            arguments[name][...] = 0
        reference = self._reference or choose_peer(sweep, self._settings, arguments, job)
        op = sweep.op(self._settings, reference, job, self._has_hooks)
        try:
            best = op.tune(**arguments).problems[0].best
        finally:
            self.results = op.results
        assert best is not None
        won = launches[sweep.rows.index(best.params)]
        own = specialise(self._kernel.function.params, won.values)
        return Chosen(won.config, True, best.checked and own.types() == signature.types())

    def _run_hooks(
        self, signature: Signature, launches: list[Launch]
    ) -> tuple[dict[str, Any], list[Launch]]:
        """On copies of the tensors, which all configurations share, and of the descriptors."""
        arguments = {
            name: framework_of(value).copy(value) if is_tensor(value) else value
            for name, value in signature.arguments.items()
        }
        tensors = tensors_in(signature.places(), arguments)
        copies = {
            name: tensors[one.name] for name, one in signature.passed.items() if one.name in tensors
        }
        hooked = []
        for config, values, sizes in launches:
            own = values | copies
            for name in signature.descriptors():
                own[name] = copy.copy(values[name])
                own[name].base, own[name].block_shape = copies[name], list(own[name].block_shape)
            if config.pre_hook is not None:
                config.pre_hook(own)
            hooked.append(Launch(config, own, sizes))
        if self._options.user_defined_pre_hook:
            self._options.pre_hook(hooked[0].values)
        for name in copies.keys() & self._options.reset_to_zero:
            copies[name][...] = 0
        return arguments, hooked
