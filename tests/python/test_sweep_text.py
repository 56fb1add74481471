from fractions import Fraction
from pathlib import Path

import numpy as np
from kernels import TWICE

import kjit


def test_winners_are_stored_under_the_name_that_release_0_2_0_gave():
    Path('é "twice".cu').write_text(TWICE)
    op = kjit.autotune(
        source=Path('é "twice".cu'),
        entry="twice",
        buffers={"x": ("N",), "y": kjit.out(like="x"), "spare": kjit.scratch(4, "u8", fill=None)},
        params={"MODE": (mode for mode in np.arange(2)), "FLAG": [True, False]},
        defines={"TEXT": 'a\\b\t"c"\x01\n'},
        derive={},
        where=[],
        problem={"a": [1e-5, 1e-4, 2.0, 1e16, -0.0, np.float32(0.1), Fraction(1, 4)]},
        grid="N",
        block=1,
        args=["y", "x", "i32(MODE)"],
        rtol=1e-5,
        seed=2**63 - 1,
    )
    assert op._name == "twice-1f17216277"
