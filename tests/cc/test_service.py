import json
import os
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
from conftest import KJIT, cc, counts, explained, outcomes_of, require, run, write


@pytest.fixture
def gate(folder, before_assembling):
    """Each compile adds a file to `started` as it assembles, and then waits for the file `open`."""
    wait = "mktemp -p started; until [ -e open ]; do sleep 0.02; done"
    before_assembling(f"env -u TRACED_BY_KJIT sh -c '{wait}' >/dev/null")
    (folder / "started").mkdir()
    yield
    (folder / "open").touch()


def start(source, output, **options):
    return subprocess.Popen([KJIT, "cc", "g++", "-c", source, "-o", output], **options)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def started():
    return len(os.listdir("started"))


def status():
    return json.loads(run(KJIT, "daemon", "status", "--json", "-").stdout)


def test_identical_requests_from_eight_ranks_compile_once(gate):
    ranks = [start(write(f"{rank}/a.cpp", "int x = 1;"), f"{rank}.o") for rank in range(8)]
    wait_until(lambda: started() == 1 and status()["clients"] == 9)
    Path("open").touch()
    assert [rank.wait() for rank in ranks] == [0] * 8
    assert started() == 1 and counts() == {"hit": 7, "miss": 1}


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGSTOP])
def test_a_rank_that_ends_or_is_suspended_does_not_hold_up_the_others(gate, how):
    first = start(write("a.cpp", "int x = 1;"), "1.o")
    wait_until(lambda: started() == 1)
    second = start("a.cpp", "2.o")
    first.send_signal(how)
    wait_until(lambda: started() == 2)
    first.send_signal(signal.SIGCONT)
    Path("open").touch()
    assert (first.wait(), second.wait()) == (0 if how == signal.SIGSTOP else -how, 0)
    assert not list(Path("tmp").glob("kjit-cc-*"))


def test_compiles_wait_for_memory_until_their_peaks_are_known(gate, monkeypatch):
    monkeypatch.setenv("KJIT_CC_MIB", "400")
    for value, at_once in ((1, 1), (2, 3)):
        Path("open").unlink(missing_ok=True)
        before = started()
        jobs = [
            start(write(f"{name}.cpp", f"int {name} = {value};"), f"{name}.o") for name in "abc"
        ]
        wait_until(lambda: status()["clients"] == 4 and started() >= before + at_once)  # noqa: B023
        time.sleep(0.3)
        assert started() == before + at_once
        Path("open").touch()
        assert [job.wait() for job in jobs] == [0] * 3


def test_a_compile_that_is_killed_is_run_again(before_assembling):
    before_assembling("mkdir once 2>/dev/null && kill -9 $$")
    assert cc("g++", "-c", write("a.cpp", "int x;")) == "miss"


def test_a_build_goes_on_without_a_daemon_and_when_it_is_killed(gate):
    write("a.cpp", "int x;")
    job = start("a.cpp", "1.o")
    wait_until(lambda: started() == 1)
    os.kill(status()["pid"], signal.SIGKILL)
    Path("open").touch()
    assert job.wait() == 0
    run(KJIT, "daemon", "stop")
    run(KJIT, "cc", "g++", "-c", "a.cpp", "-o", "2.o", env={"KJIT_DAEMON": shutil.which("false")})
    assert Path("1.o").read_bytes() == Path("2.o").read_bytes()
    assert counts() == {"hit": 0, "miss": 1, "no_daemon": 1}


def test_wrap_says_once_that_the_home_cannot_be_written():
    Path("home/binaries.db").mkdir(parents=True)
    assert "keeps what is new in" in explained("g++", "-c", write("a.cpp", "int x;"))
    assert "keeps what is new in" not in explained("g++", "-c", write("b.cpp", "int y;"))


def test_entries_travel_in_an_export(folder, monkeypatch):
    assert cc("g++", "-c", write("a/a.cpp", "int x;")) == "miss"
    run(KJIT, "cache", "export", "cache.db")
    run(KJIT, "daemon", "stop")
    monkeypatch.setenv("KJIT_HOME", str(folder / "other"))
    run(KJIT, "cache", "import", "cache.db")
    assert cc("g++", "-c", write("b/a.cpp", "int x;")) == "hit"


def test_entries_travel_through_redis(folder, monkeypatch):
    require(shutil.which("redis-server"), "redis-server")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as redis:
        try:
            next(line for line in redis.stdout if "Ready to accept" in line)
            monkeypatch.setenv("KJIT_REMOTE_CACHE", f"redis://127.0.0.1:{port}")
            assert cc("g++", "-c", write("a/a.cpp", "int x;")) == "miss"
            run(KJIT, "daemon", "stop")
            monkeypatch.setenv("KJIT_HOME", str(folder / "other"))
            assert cc("g++", "-c", write("b/a.cpp", "int x;")) == "hit"
        finally:
            redis.kill()


# It compiles in folders that it then removes, as DeepGEMM does. With the file `wait`, it first
# waits for that to go.
PROGRAM = """
    while [ -e wait ]; do sleep 0.02; done
    for n in 1 2 3; do
      own=$(mktemp -d)
      echo "#include <h.h>
            int x = N + $n;" > $own/k.cpp
      g++ -I$PWD/include -MD -MF $own/k.d -c $own/k.cpp -o $own/k.o && cp $own/k.o $n.o
      rm -r $own
    done"""


def test_a_program_is_compiled_for_ahead_after_a_header_changes():
    write("include/h.h", "#define N 1")
    assert "0 hits, 3 misses" in run(KJIT, "wrap", "--", "sh", "-c", PROGRAM).stderr
    before = Path("3.o").read_bytes()
    write("include/h.h", "#define N 2")
    Path("wait").touch()
    command = [KJIT, "wrap", "--explain", "--", "sh", "-c", PROGRAM]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as wrapped:
        lines = [wrapped.stderr.readline() for _ in range(3)]
        Path("wait").unlink()
        summary = wrapped.stderr.read()
    assert all("ahead: " in line and "include/h.h has changed" in line for line in lines)
    assert "3 hits, 0 misses, 0 uncached, 3 compiled ahead" in summary
    assert Path("3.o").read_bytes() != before
    assert not list(Path("tmp").glob("kjit-cc-*"))


def test_a_request_that_the_program_no_longer_makes_is_forgotten():
    write("a.cpp", "int x = 1;")
    wrap = [KJIT, "wrap", "--explain", "--name", "p", "--"]
    run(*wrap, "g++", "-c", "a.cpp")
    write("a.cpp", "int x = 2;")
    with subprocess.Popen([*wrap, "cat"], stdin=subprocess.PIPE, stderr=subprocess.PIPE) as wrapped:
        assert b"ahead: a.cpp" in wrapped.stderr.readline()
        wrapped.communicate()
    (remembered,) = Path("home/programs").iterdir()
    assert remembered.read_text() == ""


def test_a_compile_goes_on_if_its_trace_cannot_be_written(before_assembling):
    before_assembling('rm -f "$TRACED_BY_KJIT"')
    assert cc("g++", "-c", write("a.cpp", "int x;")) == "not_stored"
    assert Path("a.o").exists()


def test_explain_names_what_differs():
    write("a.cpp", "int x;")
    assert "new to the cache" in explained("g++", "-c", "a.cpp")
    assert "its last compile lacked -O2" in explained("g++", "-c", "a.cpp", "-O2")
    write("a.cpp", "int y;")
    assert "the source has changed" in explained("g++", "-c", "a.cpp", "-O2")


def test_a_wrapped_program_has_its_own_streams_status_and_signals():
    done = run(KJIT, "wrap", "--quiet", "--", "sh", "-c", "cat; exit 7", input="text", check=False)
    assert (done.returncode, done.stdout, done.stderr) == (7, "text", "")
    command = [KJIT, "wrap", "--", "sh", "-c", "echo; exec sleep 60"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as wrapped:
        wrapped.stdout.readline()
        wrapped.terminate()
    assert wrapped.returncode == -signal.SIGTERM
    assert "no program 'nonesuch'" in run(KJIT, "wrap", "--", "nonesuch", check=False).stderr


def test_a_script_that_runs_a_compiler_is_cached_by_what_it_runs():
    write("a.cpp", "int x = N;")
    write("g++", '#!/bin/sh\nexec g++ -DN=$N "$@"\n').chmod(0o755)
    assert [cc("./g++", "-c", "a.cpp", env={"N": n}) for n in (1, 2, 1)] == ["miss", "miss", "hit"]


def test_a_link_to_a_launcher_leads_on_to_the_compiler(folder):
    # Like ccache, env runs the program that its arguments name.
    (folder / "g++").symlink_to(shutil.which("env"))
    command = [folder / "g++", "g++", "-c", write("a.cpp", "int x;")]
    assert cc(*command, timeout=60) == "miss"
    assert "1 hit" in run(KJIT, "wrap", "--", *command, timeout=60).stderr


def test_a_program_with_the_address_sanitizer_runs():
    run("g++", "-fsanitize=address", write("a.cpp", "int main() { return 3; }"))
    assert run(KJIT, "wrap", "--", "./a.out", check=False).returncode == 3


def test_an_installation_may_have_a_space_in_its_path(folder):
    programs = Path(KJIT).parent
    shutil.copytree(programs.parent / "lib" / "kjit", folder / "a b/lib/kjit")
    (folder / "a b/bin").mkdir()
    for name in ("kjit", "kjitd"):
        shutil.copy(programs / name, folder / "a b/bin")
    write("a.cpp", "int x;")
    wrap = [folder / "a b/bin/kjit", "wrap", "--", "g++", "-c", "a.cpp"]
    assert outcomes_of(lambda: run(*wrap)) == {"miss": 1}
