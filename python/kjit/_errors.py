"""The exceptions that kjit raises."""


class Error(RuntimeError):
    """Any failure in kjit. `code` names its kind, such as "unavailable" or "launch_error"."""

    code = "internal"


class ArgumentError(Error, TypeError, ValueError):
    """A tensor, an option or a file cannot be used."""

    code = "invalid_argument"


class CompileError(Error):
    """The compiler rejected the source."""

    code = "compile_error"

    @property
    def log(self) -> str:
        return str(self)


class Unsupported(Error):
    """A feature of Triton, or a layout of tensors, that kjit cannot handle."""

    __module__ = "kjit.triton"


def error_for(code: str, message: str) -> Error:
    kinds = {
        "invalid_argument": ArgumentError,
        "compile_error": CompileError,
        "compiler_crash": CompileError,
    }
    error = kinds.get(code, Error)(message)
    error.code = code
    return error
