"""kjit.triton, with the oldest and the newest Triton that it supports."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from emulated_python import TOOLCHAINS, emulated_python, needs_cupy_for_rocm

pytestmark = pytest.mark.usefixtures("torch")
each_release = pytest.mark.parametrize("release", ["triton-oldest", "triton"])


def pytest_on(name):
    return "-m", "pytest", "-q", "--noconftest", Path(__file__).with_name(name)


def with_triton(release):
    """The interpreter's own Triton stands in for a release that is not installed."""
    return os.environ | {"PYTHONPATH": f"{TOOLCHAINS / release}:{os.environ.get('PYTHONPATH', '')}"}


def run_natively(name, release):
    command = [sys.executable, "-B", *pytest_on(name)]
    done = subprocess.run(command, env=with_triton(release), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@each_release
def test_what_needs_no_gpu(release):
    run_natively("triton_compiles.py", release)


@each_release
@pytest.mark.usefixtures("gpu")
def test_on_pytorchs_gpu(release):
    run_natively("triton_on_gpu.py", release)


@needs_cupy_for_rocm
@pytest.mark.parametrize(
    ("release", "arch", "chosen"),
    [("triton-oldest", "gfx942", "descriptors or outliers"), ("triton", "gfx1201", "")],
)
def test_on_an_emulated_gpu(tmp_path, release, arch, chosen):
    with emulated_python(tmp_path, arch, release) as python:
        assert " passed" in python(*pytest_on("triton_on_gpu.py"), "-k", chosen)


def test_an_older_triton_is_named():
    Path("triton.py").write_text('__version__ = "3.2.0"')
    done = subprocess.run([sys.executable, "-c", "import kjit.triton"], capture_output=True)
    assert b"needs Triton 3.6 or later, and this is 3.2.0" in done.stderr


def test_a_dry_run_runs_no_python_of_a_kernel(tmp_path):
    scope = {"y": f"open({str(tmp_path / 'ran')!r}, 'w')"}
    function = {"name": "k", "text": "", "scope": scope, "decorator": ""}
    Path("k.json").write_text(json.dumps({"environment": {}, "functions": {"k": function}}))
    Path("k.toml").write_text(
        'kernel = { source = "k.json", compiler = "triton", entry = "k", grid = 1, block = "T",'
        ' constants = { T = "threads" }, where = "T > 0" }'
    )

    def sweep(option):
        command = [sys.executable, "-m", "kjit", "sweep", "k.toml", "--arch", "sm_90a", option]
        subprocess.run(command, env=with_triton("triton"))
        return Path("ran").exists()

    assert not sweep("--dry-run")
    assert sweep("--compile-only")
