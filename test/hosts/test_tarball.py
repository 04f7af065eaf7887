"""What `make dist` packs runs with the libraries of manylinux_2_28."""

import platform
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
QUERY = "SELECT count(*) FROM range(100000) a(i) JOIN range(100000) b(i) ON a.i % 10 = b.i % 10"


@pytest.fixture(scope="module")
def tarball():
    [folder] = ROOT.glob(f"build/dist/merganser-*-linux-{platform.machine()}")
    return folder


@pytest.fixture(scope="module")
def old_loader():
    """The command that starts a program with glibc 2.28 and GCC 8's libstdc++, and with no library of this machine."""
    script = (
        "source scripts/common.sh && source scripts/toolchains.sh"
        ' && use_portable_toolchain "$(uname -m)" && echo "$sysroot"'
    )
    sysroot = Path(subprocess.check_output(["bash", "-c", script], cwd=ROOT, text=True).strip())
    [loader] = sysroot.glob("lib64/ld-linux-*")
    return [loader, "--inhibit-cache", "--library-path", f"{sysroot}/lib64:{sysroot.parents[1]}/lib"]


def test_shell_runs(tarball, old_loader):
    script = f"{QUERY}; EXPLAIN (FORMAT json) {QUERY}"
    command = [*old_loader, tarball / "bin/duckdb", "-no-init", "-csv", "-noheader", "-c", script]
    answer, plan = subprocess.check_output(command, text=True).split("\n", 1)
    assert int(answer) == 10 * 10000**2
    assert "AGGJOIN" in plan


@pytest.mark.parametrize("pattern", ["bin/duckdb", "lib/libduckdb.so", "repository/*/*/aggjoin.duckdb_extension"])
def test_every_symbol_is_in_the_old_libraries(tarball, old_loader, pattern):
    [file] = tarball.glob(pattern)
    only_binds = {"LD_TRACE_LOADED_OBJECTS": "1", "LD_BIND_NOW": "1", "LD_WARN": "1"}
    result = subprocess.run([*old_loader, file], env=only_binds, capture_output=True, text=True, check=True)
    assert result.stderr == ""
    libraries = [line.split()[2] for line in result.stdout.splitlines() if "=>" in line]
    assert libraries
    assert all(Path(library).is_relative_to(old_loader[0].parents[3]) for library in libraries)
