"""Writes a kernel and all that it refers to as one text, from which any process can compile it.

The text is the whole of the compile's input, and so of its cache key. It is JSON, whose values are
Python expressions. daemon/backends/triton/triton_server.py reads it.
"""

import ast
import enum
import inspect
import json
import os
import re
import sys
import textwrap
from collections.abc import Mapping
from functools import reduce
from types import FunctionType, ModuleType
from typing import Any

import triton.language as tl
from triton._C.libtriton import get_cache_invalidating_env_vars
from triton.runtime.jit import ConstexprFunction, JITFunction

from .. import _core
from .._errors import Unsupported

_Paths = set[tuple[str, ...]]  # of the attributes that are taken from a value


def _is_installed_with_triton(module: str | None) -> bool:
    return (module or "").partition(".")[0] in {"triton", *sys.stdlib_module_names}


def _attribute_paths(text: str) -> dict[str, _Paths]:
    """For each name in a function's text. An empty path means that it is used by itself."""
    paths: dict[str, _Paths] = {}

    def visit(node: ast.AST, path: tuple[str, ...] = ()) -> None:
        if isinstance(node, ast.Attribute):
            visit(node.value, (node.attr, *path))
        elif isinstance(node, ast.Name):
            paths.setdefault(node.id, set()).add(path)
        else:
            for child in ast.iter_child_nodes(node):
                visit(child)

    visit(ast.parse(text))
    return paths


def _knobs() -> dict[str, str]:
    """The variables that steer Triton's compiler. Those that name programs go to the daemon."""
    steers = re.compile(r"(TRITON|AMDGCN|PTXAS|DISABLE_PTXAS)_(?!.*(PATH|DIR|HOME|CACHE|AUTOTUN))")
    own = {name: value for name, value in os.environ.items() if steers.match(name)}
    return dict(sorted((get_cache_invalidating_env_vars() | own).items()))


class Source:
    def __init__(self, kernel: JITFunction) -> None:
        self._functions: dict[str, object] = {}
        self._keys: dict[object, str | None] = {}
        self._globals: dict[object, tuple[dict[str, Any], str, object]] = {}
        self._kernel = self._add_function(kernel)

    def is_current(self) -> bool:
        """False once a global that the kernel uses has been given another value."""
        return all(scope.get(name) is value for scope, name, value in self.globals())

    def globals(self) -> list[tuple[dict[str, Any], str, object]]:
        return list(self._globals.values())

    def text(self, types: Mapping[str, tuple[str, str]], values: Mapping[str, Any]) -> str:
        """`types` has the type and hints of each argument, and `values` constants and options."""
        expressions = {name: self.expression(value) for name, value in sorted(values.items())}
        return json.dumps(
            {
                "functions": self._functions,
                "kernel": self._kernel,
                "types": types,
                "values": expressions,
                "environment": _knobs(),
            }
        )

    def expression(self, value: Any, paths: _Paths | None = None) -> str:
        if value is None or type(value) in (bool, int, float, str):
            return repr(value)
        if type(value) in (tuple, list):
            return f"({''.join(f'{self.expression(item)},' for item in value)})"
        if isinstance(value, tl.constexpr):
            return f"tl.constexpr({self.expression(value.value)})"
        if type(value) is tl.dtype:
            return f"tl.dtype({value.name!r})"
        if isinstance(value, ModuleType):
            return self._module(value, paths or {()})
        if _is_installed_with_triton(home := getattr(value, "__module__", None)):
            if isinstance(value, enum.Enum) or hasattr(type(value), "__members__"):
                return f"{self.expression(type(value))}.{value.name}"
            path = getattr(value, "__qualname__", "").split(".")
            module: Any = sys.modules[str(home)]
            if reduce(lambda owner, name: getattr(owner, name, None), path, module) is value:
                return f"load({', '.join(map(repr, [home, *path]))})"
        if type(value) in (JITFunction, ConstexprFunction, FunctionType):
            return f"functions[{self._add_function(value)!r}]"
        raise Unsupported(f"kjit cannot pass a {type(value).__name__} to Triton: {value!r}")

    def _module(self, module: ModuleType, paths: _Paths) -> str:
        """One of the user's is written as the members that are used, and never imported."""
        if _is_installed_with_triton(module.__name__):
            return f"load({module.__name__!r})"
        if () in paths:
            raise Unsupported(f"kjit cannot pass the module {module.__name__} to Triton as a value")
        inner: dict[str, _Paths] = {}
        for first, *rest in paths:
            inner.setdefault(first, set()).add(tuple(rest))
        members = self._capture(vars(module), inner)
        return f"module({{{', '.join(f'{name!r}: {text}' for name, text in members.items())}}})"

    def _capture(self, scope: dict[str, Any], names: dict[str, _Paths]) -> dict[str, str]:
        used = {name: scope[name] for name in sorted(names) if name in scope}
        self._globals |= {(id(scope), name): (scope, name, value) for name, value in used.items()}
        return {name: self.expression(value, names[name]) for name, value in used.items()}

    def _add_function(self, callee: Any) -> str:
        if callee in self._keys:
            if (known := self._keys[callee]) is None:
                raise Unsupported(
                    f"kjit cannot follow {callee.__name__}, which is called in a cycle"
                )
            return known
        self._keys[callee] = None
        if isinstance(callee, FunctionType):
            function = inspect.unwrap(callee)
            is_builtin = getattr(callee, "__triton_builtin__", False)
            if function is not callee and not is_builtin:
                raise Unsupported(f"kjit cannot follow the decorator of {callee.__name__}")
            text = textwrap.dedent(inspect.getsource(function))
            text = text[text.index(f"def {function.__name__}") :]
            decorator = "tl.core.builtin" if is_builtin else "lambda plain: plain"
        elif isinstance(callee, JITFunction):
            function, text = callee.fn, callee.src
            decorator = f"load('triton').jit(noinline={callee.noinline}, debug={callee.debug})"
        else:
            function, text, decorator = callee.fn, callee.src, "load('triton').constexpr_function"

        code, names = function.__code__, _attribute_paths(text)
        cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
        closure = {name: cell.cell_contents for name, cell in cells}
        if (function.__globals__ | closure).get(function.__name__) is callee:
            names.pop(function.__name__, None)
        bound = {*code.co_varnames, *code.co_cellvars, *closure}
        free = {name: paths for name, paths in names.items() if name not in bound}
        scope = self._capture(function.__globals__, free) | self._capture(closure, names)
        record = {"name": function.__name__, "text": text, "scope": scope, "decorator": decorator}
        key = self._keys[callee] = _core.digest(json.dumps(record))[:16]
        self._functions[key] = record
        return key
