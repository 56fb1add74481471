"""Tells references apart, so that a winner is not taken as checked against another one."""

from functools import partial
from types import CodeType, FunctionType, MethodType

_PLAIN = (bool, int, float, complex, str, bytes, type(None))


def _names_in(code: CodeType) -> set[str]:
    nested = (_names_in(one) for one in code.co_consts if isinstance(one, CodeType))
    return set(code.co_names).union(*nested)


def _parts_of_function(function: FunctionType) -> object:
    if hasattr(function, "__wrapped__"):  # as by torch.no_grad or torch.compile
        return function.__wrapped__
    cells = []
    for cell in function.__closure__ or ():
        try:
            cells.append(cell.cell_contents)
        except ValueError:  # it is assigned later
            cells.append(None)
    used = {
        name: value
        for name in sorted(_names_in(function.__code__))
        if isinstance(value := function.__globals__.get(name), (*_PLAIN, tuple, partial))
        or getattr(value, "__module__", None) == function.__module__
    }
    return [function.__code__, function.__defaults__, function.__kwdefaults__, cells, used]


def _parts_of(value: object) -> object:
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, value.co_varnames, value.co_consts]
    if isinstance(value, FunctionType):
        return _parts_of_function(value)
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if callable(value) and hasattr(value, "forward") and hasattr(value, "named_children"):
        settings = {
            name: one for name, one in vars(value).items() if isinstance(one, (*_PLAIN, tuple))
        }
        return [getattr(type(value), "forward", None), settings, dict(value.named_children())]
    return getattr(value, "__name__", None) if callable(value) else None


def identity_of(function: object) -> str:
    """Covers its code, the plain values that it holds or reads, and its own module's functions.

    Its place in a file does not count, and nor do the contents of tensors.
    """
    open_values: list[int] = []

    def describe(value: object) -> str:
        if isinstance(value, _PLAIN):
            return repr(value)
        if id(value) in open_values:
            return "again"
        open_values.append(id(value))
        if isinstance(value, dict):
            text = describe(list(value.items()))
        elif isinstance(value, list | tuple):
            text = f"[{','.join(map(describe, value))}]"
        elif isinstance(value, frozenset):
            text = ",".join(sorted(map(describe, value)))
        else:
            text = f"{type(value).__name__}({describe(_parts_of(value))})"
        open_values.pop()
        return text

    return describe(function)
