"""What kjit needs of each tensor library. None is imported until one of its tensors is passed."""

import ctypes
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from types import SimpleNamespace
from typing import Any, NamedTuple

from . import _core

# By kjit's name. PyTorch, CuPy and NumPy agree on theirs.
DTYPES = {
    "f64": "float64",
    "f32": "float32",
    "f16": "float16",
    "bf16": "bfloat16",
    "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
    "f8e4m3fnuz": "float8_e4m3fnuz",
    "i8": "int8",
    "i16": "int16",
    "i32": "int32",
    "i64": "int64",
    "u8": "uint8",
    "u16": "uint16",
    "u32": "uint32",
    "u64": "uint64",
    "bool": "bool",  # which is u8 to a kernel
}
_TYPES = {dtype: name for name, dtype in DTYPES.items()}


def type_of(dtype: object) -> str:
    """kjit's name for a dtype of any framework, or else the framework's own."""
    name = getattr(dtype, "__name__", str(dtype)).removeprefix("torch.")
    return _TYPES.get(name, name)


_DLPACK_CUDA = 2
_DLPACK_ROCM = 10
_DLPACK_MANAGED = 13
_LEGACY_STREAM = 1  # how DLPack spells CUDA's default stream


class ArrayInterface(NamedTuple):
    address: int
    is_read_only: bool
    is_on_gpu: bool
    type: str  # kjit's name, or one that it does not know
    item_bytes: int
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None
    stream: int  # on which it may still be written, or 0


def _read_interface(
    interface: dict[str, Any], is_on_gpu: bool, type: str | None = None
) -> ArrayInterface:
    order, kind, size = interface["typestr"][0], interface["typestr"][1], interface["typestr"][2:]
    item_bytes = int(size) if size.isdigit() else 0
    if order == ">" or interface.get("mask") is not None:
        type = "unknown"
    address, is_read_only = interface["data"]
    return ArrayInterface(
        address,
        bool(is_read_only),
        is_on_gpu,
        type or ("bool" if kind == "b" else f"{kind}{8 * item_bytes}"),
        item_bytes,
        interface["shape"],
        interface.get("strides"),
        interface.get("stream") or 0,
    )


def span_count(shape: Sequence[int], strides: Sequence[int]) -> int:
    """The elements from a view's first to its last."""
    steps = ((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    return 0 if 0 in shape else 1 + sum(steps)


def _gpu_bytes(address: int, count: int) -> object:
    interface = {"data": (address, False), "shape": (count,), "typestr": "|u1", "version": 2}
    return SimpleNamespace(__cuda_array_interface__=interface)


def _cpu_bytes(address: int, count: int) -> Any:
    return (ctypes.c_char * count).from_address(address)


class Model(NamedTuple):
    """What it takes to make tensors like one that was passed, without keeping that alive."""

    framework: "Framework"
    device: Any = None
    dtype: Any = None  # if None, it follows from kjit's type
    shape: tuple[int, ...] = ()


class Framework:
    """Any library that has DLPack or the CUDA array interface. kjit cannot allocate in it."""

    rank = 0  # in a launch, the highest gives the stream and allocates
    is_immutable = False
    is_torch = False

    def is_plain(self, kind: type) -> bool:
        """Whether an operator of PyTorch would see a tensor of this class just as kjit does."""
        return False

    def stream(self, tensor: Any) -> int:
        if hasattr(tensor, "__dlpack__"):
            return 0
        return tensor.__cuda_array_interface__.get("stream") or 0

    def export(self, tensor: Any, stream: int) -> object:
        """A DLPack capsule or an ArrayInterface, for use on `stream`."""
        if not hasattr(tensor, "__dlpack__"):
            return _read_interface(tensor.__cuda_array_interface__, True)
        streams = {
            _DLPACK_CUDA: stream or _LEGACY_STREAM,
            _DLPACK_MANAGED: stream or _LEGACY_STREAM,
            _DLPACK_ROCM: stream,
        }
        consumer = streams.get(tensor.__dlpack_device__()[0])
        try:
            return tensor.__dlpack__(stream=consumer, max_version=(1, 0), copy=False)
        except TypeError:  # it predates DLPack 1.0
            return tensor.__dlpack__(stream=consumer)

    def allocate(self, like: Any, shape: tuple[int, ...], type: str, zeroed: bool) -> Any:
        return None

    def copy(self, tensor: Any) -> Any:
        """One that a reference may change."""
        import copy

        return copy.deepcopy(tensor)

    def convert(self, tensor: Any, type: str) -> Any:
        """Contiguous, and of this type."""
        return tensor

    def randomize(self, tensor: Any) -> Any:
        """One like it, from -1 to 1. Integers may be indices, and stay; so does a broadcast."""
        return tensor

    def layout(self, tensor: Any) -> tuple[int, int, tuple[int, ...]]:
        """Its address, the bytes of an element, and its strides in elements."""
        raise NotImplementedError("kjit cannot read the layout of this library's tensors")

    def view(self, tensor: Any, offset: int, shape: Sequence[int], strides: Sequence[int]) -> Any:
        """Of the same memory. `offset` is in elements, from the tensor's first."""
        raise NotImplementedError("kjit cannot make views of this library's tensors")

    def untracked(self, tensor: Any) -> Any:
        """The same memory, but autograd does not see what is written to it."""
        return tensor

    def model_of(self, tensor: Any) -> Model:
        device, dtype = getattr(tensor, "device", None), getattr(tensor, "dtype", None)
        return Model(self, device, dtype, tuple(getattr(tensor, "shape", ())))

    def from_bytes(self, model: Model, data: bytearray, type: str, shape: tuple[int, ...]) -> Any:
        raise NotImplementedError("kjit cannot make tensors of this library")

    def at_address(self, model: Model, address: int, type: str, count: int) -> Any:
        """A flat tensor of memory that it does not own."""
        raise NotImplementedError("kjit cannot give this library's functions its own memory")

    def on_stream(self, model: Model, stream: int) -> AbstractContextManager[object]:
        """Where the library's work goes to that stream, and autograd records none of it."""
        return nullcontext()

    def equal(self, first: Any, second: Any) -> bool:
        """Byte for byte."""
        return bool(first.tobytes() == second.tobytes())

    def empty_on_gpu(self, model: Model, type: str, shape: tuple[int, ...]) -> Any:
        """None unless the model is on a GPU."""
        return None

    def from_contents(
        self, model: Model, contents: _core.Contents, type: str, shape: tuple[int, ...]
    ) -> Any:
        tensor = self.empty_on_gpu(model, type, shape) if contents.is_in_place else None
        if tensor is not None and contents.copy_to(tensor):
            return tensor
        del tensor
        return self.from_bytes(model, contents.bytes(), type, shape)

    def guarded(self, model: Model) -> AbstractContextManager[object]:
        """For running the user's code on data that kjit made up."""
        return nullcontext()


class Jax(Framework):
    is_immutable = True

    def copy(self, tensor: Any) -> Any:
        return tensor

    def convert(self, tensor: Any, type: str) -> Any:
        return tensor.astype(DTYPES[type])

    def from_bytes(self, model: Model, data: bytearray, type: str, shape: tuple[int, ...]) -> Any:
        return sys.modules["jax"].device_put(
            NumPy().from_bytes(model, data, type, shape), model.device
        )


class NumPy(Framework):
    rank = 1

    def __init__(self, library: str = "numpy") -> None:
        self.library = sys.modules[library]

    def dtype(self, type: str) -> Any:
        if type == "bf16" or type.startswith("f8"):
            import ml_dtypes

            return getattr(ml_dtypes, DTYPES[type])
        return DTYPES[type]

    def stream(self, tensor: Any) -> int:
        return 0

    def export(self, tensor: Any, stream: int) -> object:
        # NumPy's DLPack lacks the types of ml_dtypes.
        return _read_interface(
            tensor.__array_interface__, False, _TYPES.get(tensor.dtype.name, "unknown")
        )

    def allocate(self, like: Any, shape: tuple[int, ...], type: str, zeroed: bool) -> Any:
        return (self.library.zeros if zeroed else self.library.empty)(shape, self.dtype(type))

    def copy(self, tensor: Any) -> Any:
        return tensor.copy()

    def convert(self, tensor: Any, type: str) -> Any:
        return self.library.asarray(tensor).astype(self.dtype(type), order="C")

    def randomize(self, tensor: Any) -> Any:
        if tensor.dtype.kind in "biu" or 0 in tensor.strides:
            return tensor
        return (2 * self.library.random.default_rng().random(tensor.shape) - 1).astype(tensor.dtype)

    def from_bytes(self, model: Model, data: bytearray, type: str, shape: tuple[int, ...]) -> Any:
        dtype = self.dtype(type) if model.dtype is None else model.dtype
        return self.library.asarray(sys.modules["numpy"].frombuffer(data, dtype).reshape(shape))

    def layout(self, tensor: Any) -> tuple[int, int, tuple[int, ...]]:
        size = tensor.itemsize
        return self.address(tensor), size, tuple(stride // size for stride in tensor.strides)

    def address(self, tensor: Any) -> int:
        return int(tensor.ctypes.data)

    def view(self, tensor: Any, offset: int, shape: Sequence[int], strides: Sequence[int]) -> Any:
        size = tensor.itemsize
        in_bytes = tuple(stride * size for stride in strides)
        memory = _cpu_bytes(self.address(tensor) + offset * size, span_count(shape, strides) * size)
        memory.owner = tensor
        return self.library.ndarray(shape, tensor.dtype, memory, strides=in_bytes)

    def at_address(self, model: Model, address: int, type: str, count: int) -> Any:
        dtype = self.library.dtype(self.dtype(type) if model.dtype is None else model.dtype)
        return self.library.frombuffer(_cpu_bytes(address, count * dtype.itemsize), dtype)

    def guarded(self, model: Model) -> AbstractContextManager[object]:
        quiet: AbstractContextManager[object] = self.library.errstate(all="ignore")
        return quiet


class CuPy(NumPy):
    rank = 2

    def __init__(self) -> None:
        super().__init__("cupy")

    def stream(self, tensor: Any) -> int:
        return int(self.library.cuda.get_current_stream(tensor.device.id).ptr)

    def export(self, tensor: Any, stream: int) -> object:
        with tensor.device:
            return Framework.export(self, tensor, stream)

    def allocate(self, like: Any, shape: tuple[int, ...], type: str, zeroed: bool) -> Any:
        with like.device:
            return super().allocate(like, shape, type, zeroed)

    def address(self, tensor: Any) -> int:
        return int(tensor.data.ptr)

    def view(self, tensor: Any, offset: int, shape: Sequence[int], strides: Sequence[int]) -> Any:
        size = tensor.itemsize
        in_bytes = tuple(stride * size for stride in strides)
        return self.library.ndarray(shape, tensor.dtype, tensor.data + offset * size, in_bytes)

    def at_address(self, model: Model, address: int, type: str, count: int) -> Any:
        dtype = self.library.dtype(self.dtype(type) if model.dtype is None else model.dtype)
        cuda = self.library.cuda
        memory = cuda.UnownedMemory(address, count * dtype.itemsize, None, model.device.id)
        return self.library.ndarray(count, dtype, cuda.MemoryPointer(memory, 0))

    @contextmanager
    def on_stream(self, model: Model, stream: int) -> Iterator[None]:
        with self.guarded(model), self.library.cuda.ExternalStream(stream, model.device.id):
            yield

    def empty_on_gpu(self, model: Model, type: str, shape: tuple[int, ...]) -> Any:
        return self.library.empty(shape, self.dtype(type) if model.dtype is None else model.dtype)

    def guarded(self, model: Model) -> AbstractContextManager[object]:
        # A new object, since a device remembers the one before it in each `with`.
        device: AbstractContextManager[object] = self.library.cuda.Device(
            model.device and model.device.id
        )
        return device


class Torch(Framework):
    rank = 3
    is_torch = True

    def __init__(self) -> None:
        self.library = torch = sys.modules["torch"]
        self.dtypes = {type: getattr(torch, dtype, None) for type, dtype in DTYPES.items()}
        self.is_recording = torch.is_grad_enabled

    def is_plain(self, kind: type) -> bool:
        return kind in (self.library.Tensor, self.library.nn.Parameter)

    def has_memory(self, tensor: Any) -> bool:
        return bool(tensor.data_ptr() != tensor.storage_offset() * tensor.element_size())

    # A PyTorch that has DLPack's C interface needs neither `stream` nor `export`.
    def stream(self, tensor: Any) -> int:
        return self.library.cuda.current_stream(tensor.device).cuda_stream if tensor.is_cuda else 0

    def export(self, tensor: Any, stream: int) -> object:
        return self.library.utils.dlpack.to_dlpack(tensor.detach())

    def allocate(self, like: Any, shape: tuple[int, ...], type: str, zeroed: bool) -> Any:
        return (like.new_zeros if zeroed else like.new_empty)(shape, dtype=self.dtypes[type])

    def copy(self, tensor: Any) -> Any:
        return tensor.detach().clone(memory_format=self.library.contiguous_format)

    def convert(self, tensor: Any, type: str) -> Any:
        return tensor.detach().to(self.dtypes[type]).contiguous()

    def randomize(self, tensor: Any) -> Any:
        if not tensor.is_floating_point() or 0 in tensor.stride():
            return tensor
        generator = self.library.Generator(tensor.device)  # the caller's sequence is not disturbed
        generator.seed()
        values = tensor.new_empty(tensor.shape, dtype=self.library.float32)
        return values.uniform_(-1, 1, generator=generator).to(tensor.dtype)

    def layout(self, tensor: Any) -> tuple[int, int, tuple[int, ...]]:
        return tensor.data_ptr(), tensor.element_size(), tensor.stride()

    def view(self, tensor: Any, offset: int, shape: Sequence[int], strides: Sequence[int]) -> Any:
        return tensor.detach().as_strided(shape, strides, tensor.storage_offset() + offset)

    def untracked(self, tensor: Any) -> Any:
        return tensor.data

    def from_bytes(self, model: Model, data: bytearray, type: str, shape: tuple[int, ...]) -> Any:
        dtype = model.dtype or self.dtypes[type]
        if not data:
            return self.library.empty(shape, dtype=dtype, device=model.device)
        values = self.library.frombuffer(data, dtype=self.library.uint8)
        return values.view(dtype).reshape(shape).to(model.device)

    def at_address(self, model: Model, address: int, type: str, count: int) -> Any:
        dtype: Any = model.dtype or self.dtypes[type]
        if model.device.type == "cpu":
            return self.library.frombuffer(_cpu_bytes(address, count * dtype.itemsize), dtype=dtype)
        memory = _gpu_bytes(address, count * dtype.itemsize)
        return self.library.as_tensor(memory, device=model.device).view(dtype)

    @contextmanager
    def on_stream(self, model: Model, stream: int) -> Iterator[None]:
        cuda = self.library.cuda
        with self.library.no_grad(), ExitStack() as contexts:
            if model.device.type != "cpu":
                contexts.enter_context(cuda.device(model.device))
                contexts.enter_context(cuda.stream(cuda.ExternalStream(stream, model.device)))
            yield

    def equal(self, first: Any, second: Any) -> bool:
        first, second = (
            self.copy(one).view(-1).view(self.library.uint8) for one in (first, second)
        )
        return bool(first.equal(second))

    def empty_on_gpu(self, model: Model, type: str, shape: tuple[int, ...]) -> Any:
        if self.library.device(model.device).type != "cuda":
            return None
        dtype = model.dtype or self.dtypes[type]
        return self.library.empty(shape, dtype=dtype, device=model.device)

    def guarded(self, model: Model) -> AbstractContextManager[object]:
        from ._torch_guard import guarded

        return guarded(self.library.device(model.device))


_KINDS: dict[str, type[Framework]] = {
    "torch": Torch,
    "cupy": CuPy,
    "numpy": NumPy,
    "jax": Jax,
    "jaxlib": Jax,
}
_frameworks: dict[type[Framework], Framework] = {}


def is_tensor(value: object) -> bool:
    if (numpy := sys.modules.get("numpy")) and isinstance(value, numpy.generic):
        return False  # from NumPy 2.6 on, a scalar has DLPack too
    return hasattr(value, "__dlpack__") or hasattr(value, "__cuda_array_interface__")


def framework_of(tensor: object) -> Framework:
    libraries = (base.__module__.partition(".")[0] for base in type(tensor).__mro__)
    kind = next((_KINDS[name] for name in libraries if name in _KINDS), Framework)
    if kind not in _frameworks:
        _frameworks[kind] = kind()
    return _frameworks[kind]


def loaded_models() -> list[Model]:
    """One for each library that the program has imported, on its default device."""
    models = []
    if torch := sys.modules.get("torch"):
        models.append(Model(Torch(), "cuda" if torch.cuda.is_available() else "cpu"))
    return models + [
        Model(_KINDS[name]()) for name in ("cupy", "jax", "numpy") if name in sys.modules
    ]


def default_stream() -> int:
    """For a launch that has only plain addresses."""
    torch = sys.modules.get("torch")
    if torch is not None and torch.cuda.is_initialized():
        return int(torch.cuda.current_stream().cuda_stream)
    cupy = sys.modules.get("cupy")
    return 0 if cupy is None else int(cupy.cuda.get_current_stream().ptr)
