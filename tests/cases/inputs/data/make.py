"""Writes the data files in this folder. Each holds [[0, 1, 2], [3, 4, 5]]."""

import zipfile

import ml_dtypes
import numpy as np
from safetensors.numpy import save_file

x = np.arange(6, dtype=np.float32).reshape(2, 3)
np.save("fortran.npy", np.asfortranarray(x))
np.save("e5m2.npy", x.astype(ml_dtypes.float8_e5m2))
np.save("e4m3.npy", x.astype(ml_dtypes.float8_e4m3fn))
np.savez("plain.npz", x=x, twice=2 * x)
np.savez_compressed("compressed.npz", x=np.asfortranarray(x).astype(np.int64))
tensors = {"layers.0.w": x.astype(ml_dtypes.bfloat16), "layers.0.b": x.astype(np.int8)}
tensors["fp8"] = x.astype(ml_dtypes.float8_e4m3fn)
save_file(tensors, "model.safetensors", {"format": "np"})

zipfile.ZIP64_LIMIT = 0  # so that a small archive has the fields of a huge one
np.savez("zip64.npz", x=x, twice=2 * x)
