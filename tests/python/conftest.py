"""The tests use the installed package, and a daemon and caches of their own."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[2]


def kjit_command(*arguments):
    command = [sys.executable, "-m", "kjit", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def start_python(code, **options):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)


def run_python(code, **options):
    process = start_python(code, **options)
    output = process.communicate(timeout=240)[0]
    assert process.returncode == 0
    return output.strip()


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory):
    os.environ["KJIT_HOME"] = str(tmp_path_factory.mktemp("home"))
    yield
    kjit_command("daemon", "stop")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def torch():
    if os.environ.get("CI"):
        return __import__("torch")
    return pytest.importorskip("torch")


@pytest.fixture(scope="session")
def gpu(torch):
    if not torch.cuda.is_available():
        pytest.skip("there is no GPU")


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    request.getfixturevalue("torch" if request.param == "cpu" else "gpu")
    return request.param
