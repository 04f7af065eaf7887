import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@dataclass
class Job:
    setup: str
    query: str
    answer: int
    operator: str


# One small query for each operator, with an answer that is worked out here.
JOBS = [
    Job(
        "CREATE TABLE e AS SELECT i % 100 AS a, i % 100 AS b FROM range(20000) t(i)",
        "SELECT count(*) FROM e x JOIN e y ON x.b = y.a JOIN e z ON y.b = z.a",
        100 * 200**3,
        "AGGJOIN",
    ),
    Job(
        "CREATE TABLE ticks AS SELECT i * 10 AS t FROM range(1000) t(i); CREATE TABLE events AS FROM range(10000) t(t)",
        "SELECT sum(ticks.t)::BIGINT FROM events ASOF JOIN ticks ON events.t >= ticks.t",
        sum(time - time % 10 for time in range(10000)),
        "ASOF_STREAM",
    ),
]


@pytest.fixture(params=JOBS, ids=lambda job: job.operator)
def job(request):
    return request.param


@pytest.fixture
def run_in_shell(job, tmp_path):
    """Runs the job in a shell, away from the checkout, and checks the answer and the plan."""

    def run(binary, before=""):
        script = f"{before}; {job.setup}; {job.query}; EXPLAIN (FORMAT json) {job.query}"
        command = [binary, "-unsigned", "-no-init", "-csv", "-noheader", "-c", script]
        output = subprocess.check_output(command, cwd=tmp_path, env={"HOME": str(tmp_path)}, text=True)
        answer, plan = output.split("\n", 1)
        assert int(answer) == job.answer
        assert job.operator in plan

    return run


@pytest.fixture(scope="session")
def build():
    return ROOT / "build"


@pytest.fixture(scope="session")
def release(build, tmp_path_factory):
    """The tarball of `make dist`, unpacked. Its bin, lib and include are what `make install` installs."""
    folder = tmp_path_factory.mktemp("release")
    tarball = max((build / "dist").glob("*.tar.gz"), key=lambda file: file.stat().st_mtime)
    subprocess.run(["tar", "-xf", tarball, "-C", folder, "--strip-components=1"], check=True)
    return folder
