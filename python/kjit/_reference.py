"""Calls the user's reference or check."""

import math
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import Any

from . import _core
from ._errors import ArgumentError
from ._frameworks import Model, framework_of, is_tensor, loaded_models

Function = Callable[..., Any]
_Given = Mapping[str, tuple[_core.Contents, str, tuple[int, ...]]]  # with its type and shape


def _named_parameters(function: Function) -> dict[str, bool]:
    """Each with whether it is required."""
    import inspect

    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # a function of C++, such as torch.relu
        return {}
    return {
        one.name: one.default is one.empty
        for one in parameters
        if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY)
    }


def _taken_by_name(parameters: dict[str, bool], offered: Collection[str]) -> list[str]:
    """Nothing if it needs another name, and so takes its inputs in order."""
    if any(is_required and name not in offered for name, is_required in parameters.items()):
        return []
    return [name for name in parameters if name in offered]


def bind(
    function: Function, inputs: Mapping[str, Any], shape: Mapping[str, Any]
) -> Callable[[Mapping[str, Any]], Any]:
    """Passes the inputs by name if its parameters have their names, and otherwise in order."""
    parameters = _named_parameters(function)
    if wanted := _taken_by_name(parameters, {*inputs, *shape}):
        return lambda tensors: function(
            **{name: tensors.get(name, shape.get(name)) for name in wanted}
        )
    required = [name for name, is_required in parameters.items() if is_required]
    if len(required) > len(inputs):
        raise ArgumentError(
            f"{getattr(function, '__name__', 'the function')} takes {', '.join(required)}, "
            f"but the call has {', '.join([*inputs, *shape])}"
        )
    return lambda tensors: function(*tensors.values())


def _unread_by(reference: Function, rules: _core.Rules) -> list[str]:
    offered = [*rules.dimension_names, *(one.name for one in rules.buffers)]
    taken = _taken_by_name(_named_parameters(reference), offered) or offered
    return [one.name for one in rules.buffers if one.role == "in" and one.name not in taken]


def outputs_by_name(returned: Any, roles: dict[str, str], who: str) -> dict[str, Any]:
    if returned is None or isinstance(returned, Mapping):
        return dict(returned or {})
    values = list(returned) if isinstance(returned, tuple | list) else [returned]
    names = (
        list(roles)
        if len(values) == len(roles)
        else [name for name in roles if roles[name] == "out"]
    )
    if len(values) != len(names):
        raise ArgumentError(
            f"{who} returned {len(values)} values, but the outputs are {', '.join(roles)}"
        )
    return dict(zip(names, values, strict=True))


class Functions:
    """An Op's reference and check. The core calls `answer` and `judge`, on another thread."""

    def __init__(
        self, rules: _core.Rules, reference: Function | None, check: Function | None
    ) -> None:
        self.rules, self.reference, self.check = rules, reference, check
        self.roles = {one.name: one.role for one in rules.buffers if one.role in ("out", "inout")}
        self.unread = _unread_by(reference, rules) if reference and not check else []
        self.models: dict[str, Model] = {}
        self.is_capturing = False

    def learn(self, inputs: Mapping[str, Any], is_capturing: bool) -> None:
        """Later tensors are made like these."""
        self.is_capturing = is_capturing
        self.models |= {name: framework_of(one).model_of(one) for name, one in inputs.items()}

    def give_to(self, job: _core.Sweep) -> None:
        if self.reference or self.check:
            job.use_functions(self)

    def give_data(self, job: _core.Sweep, inputs: dict[str, Any]) -> None:
        expected = self._expected_outputs(job.shape, inputs)
        try:
            job.use_data(inputs, expected)
        except ArgumentError as error:
            raise ArgumentError(f"in the reference's result, {error}") from None

    def _expected_outputs(self, shape: Mapping[str, Any], inputs: dict[str, Any]) -> dict[str, Any]:
        """Runs the reference on copies of the caller's own tensors."""
        if self.reference is None:
            return {}
        copies = {name: framework_of(tensor).copy(tensor) for name, tensor in inputs.items()}
        shapes = self.rules.shapes({}, dict(shape), "")
        for buffer in self.rules.buffers:
            if buffer.name in copies and buffer.name in shapes and not buffer.is_flat:
                copy, sizes = copies[buffer.name], shapes[buffer.name][1]
                if tuple(getattr(copy, "shape", sizes)) != sizes:  # it has leading axes
                    copies[buffer.name] = copy.reshape(sizes)
        return self._run_reference(shape, copies)

    def answer(self, shape: Mapping[str, Any], inputs: _Given) -> dict[str, Any]:
        *others, last = self._first_models()
        for model in others:
            with suppress(Exception), model.framework.guarded(model):
                return self._run_reference(shape, self._as_tensors(inputs, model))
        with last.framework.guarded(last):
            return self._run_reference(shape, self._as_tensors(inputs, last))

    def judge(self, shape: Mapping[str, Any], inputs: _Given, outputs: _Given) -> str:
        """Why the outputs are wrong, or nothing. A check may also fail by raising."""
        assert self.check is not None
        model = self._first_models()[0]
        with model.framework.guarded(model):
            tensors = self._as_tensors({**inputs, **outputs}, model)
            before = {f"{name}_before": inputs[name] for name in outputs if name in inputs}
            named = self._as_tensors(before, model) | dict(shape)
            tensors = self._with_absent(tensors)
            check = bind(self.check, tensors, named)
            try:
                verdict = check(tensors)
                return "" if verdict is None or verdict else "the check returned False"
            except Exception as error:
                return f"the check raised {error!r}"

    def _first_models(self) -> list[Model]:
        """Before any call, as for `save_bundle`, each library that the program uses is tried."""
        return list(self.models.values())[:1] or loaded_models()

    def _as_tensors(self, given: _Given, first: Model) -> dict[str, Any]:
        """In the order in which the buffers are declared."""
        order = [buffer.name for buffer in self.rules.buffers]
        tensors = {}
        for name in [*(name for name in order if name in given), *given.keys() - set(order)]:
            data, type, shape = given[name]
            model = self.model_for(name, shape, first)
            tensors[name] = model.framework.from_contents(model, data, type, model.shape)
        return tensors

    def model_for(self, name: str, shape: tuple[int, ...], first: Model) -> Model:
        """How a function gets a buffer of this shape. An output is made like `first`."""
        model = self.models.get(name, first._replace(dtype=None, shape=shape))
        buffer = next((one for one in self.rules.buffers if one.name == name), None)
        if buffer and buffer.is_flat and math.prod(model.shape) == math.prod(shape):
            return model
        has_no_axes = buffer and not buffer.is_flat and not buffer.axes
        return model._replace(shape=() if has_no_axes else shape)

    def _with_absent(self, tensors: dict[str, Any]) -> dict[str, Any]:
        """Adds None for each optional buffer that is left out."""
        named = [one.name for one in self.rules.buffers if one.is_optional or one.name in tensors]
        return {name: tensors.get(name) for name in named}

    def _run_reference(self, shape: Mapping[str, Any], copies: dict[str, Any]) -> dict[str, Any]:
        """An inout buffer that it does not return is taken as it left the copy.

        Beside a check, it may leave outputs out, and those are then only the check's to judge.
        """
        assert self.reference is not None
        if not self.roles:
            raise ArgumentError(
                "there is no output to check; declare one with kjit.out or kjit.inout"
            )
        given = self._with_absent(copies)
        roles = {
            name: role for name, role in self.roles.items() if name in copies or name not in given
        }
        answer = bind(self.reference, given, shape)(given)
        if isinstance(answer, tuple | list) and len(answer) == len(self.roles):
            answer = dict(zip(self.roles, answer, strict=True))
        returned = outputs_by_name(answer, roles, "the reference")
        values = returned if self.check else copies | returned
        shapes = self.rules.shapes({}, dict(shape), "")
        expected = {}
        for name in roles:
            if self.check and name not in values:
                continue
            value: Any = values.get(name)
            if hasattr(value, "__array_interface__"):
                value = value[...]  # NumPy's reductions give scalars
            if not is_tensor(value):
                raise ArgumentError(
                    f"the reference gave {value!r} for '{name}', but should give a tensor"
                )
            if name in shapes:
                type, sizes = shapes[name]
                if getattr(value, "shape", None) == () and math.prod(sizes) == 1:
                    value = value.reshape(sizes)
                value = framework_of(value).convert(value, type)
            expected[name] = value
        return expected
