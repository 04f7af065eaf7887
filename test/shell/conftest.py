import os
import subprocess
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import pytest

BUILD = Path(__file__).parents[2] / "build"


@dataclass
class Shell:
    """A shell binary, run in a folder of its own that is also its home."""

    binary: Path
    folder: Path

    @property
    def environment(self):
        fixed = {"TZ": "America/New_York", "TERM": "xterm", "DUCKDB_AGENT_MODE": "0"}
        return {"PATH": os.environ["PATH"], "HOME": str(self.folder), **fixed}

    def start(self, *arguments):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        return subprocess.Popen([self.binary, *arguments], cwd=self.folder, env=self.environment, **pipes)

    def run(self, *arguments, script=b""):
        script = script.encode() if isinstance(script, str) else script
        command = [self.binary, *arguments]
        return subprocess.run(
            command, input=script, cwd=self.folder, env=self.environment, capture_output=True, timeout=200
        )


def shell_in(folder, build):
    folder.mkdir()
    return Shell(BUILD / build / "duckdb", folder)


@pytest.fixture
def ours(tmp_path):
    return shell_in(tmp_path / "ours", "release")


@pytest.fixture
def official(tmp_path):
    return shell_in(tmp_path / "official", "official")


@pytest.fixture
def same(ours, official):
    """Runs both shells. They must agree on the output, the status and the text files that they write."""

    def outcome(shell, arguments, script, files):
        for name, content in files.items():
            (shell.folder / name).write_bytes(content.encode())
        result = shell.run(*arguments, script=script)
        written = {file.name: file.read_bytes() for file in shell.folder.glob("*.txt")}
        return result, (result.returncode, written)

    def check(*arguments, script=b"", files=None, errors=False):
        want, expected = outcome(official, arguments, script, files or {})
        got, actual = outcome(ours, arguments, script, files or {})
        for got_line, wanted_line in zip_longest(got.stdout.split(b"\n"), want.stdout.split(b"\n")):
            assert got_line == wanted_line
        assert actual == expected
        if errors:
            assert got.stderr == want.stderr != b""
        return got

    return check
