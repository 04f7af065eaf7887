"""The extension that is built from DuckDB's headers alone, as `make quick-wheel` leaves it."""

import os
import subprocess
import sys
import zipfile

import duckdb


def test_light_extension_installs_from_a_folder(build, job, tmp_path):
    config = {"allow_unsigned_extensions": True, "extension_directory": str(tmp_path)}
    with duckdb.connect(config=config) as connection:
        connection.execute(f"INSTALL aggjoin FROM '{build}/extensions'; LOAD aggjoin; {job.setup}")
        assert connection.execute(job.query).fetchall() == [(job.answer,)]
        assert job.operator in connection.execute(f"EXPLAIN (FORMAT json) {job.query}").fetchone()[1]


def test_light_extension_says_why_the_shell_cannot_load_it(build, tmp_path):
    script = f"INSTALL aggjoin FROM '{build}/extensions'; LOAD aggjoin"
    command = [build / "official/duckdb", "-unsigned", "-no-init", "-c", script]
    result = subprocess.run(command, env={"HOME": str(tmp_path)}, capture_output=True, text=True)
    assert result.returncode == 1
    assert "needs a host that exports DuckDB's C++ symbols" in result.stderr


def test_unknown_release_is_refused_with_the_known_ones(build):
    command = ["make", "extension", "DUCKDB_VERSION=1.3.2"]
    result = subprocess.run(command, cwd=build.parent, capture_output=True, text=True)
    assert result.returncode != 0
    assert "'1.3.2'. The known versions are: 1.4.3 1.4.5 " in result.stderr


def test_wheel_names_an_unknown_duckdb(build, tmp_path):
    [wheel] = build.glob("wheel/*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path)
    program = "import duckdb; duckdb.__version__ = '1.3.2'; import merganser; merganser.connect()"
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    result = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert "duckdb 1.3.2 is installed" in result.stderr
    assert f"works only with duckdb 1.4.3, {duckdb.__version__}" in result.stderr
