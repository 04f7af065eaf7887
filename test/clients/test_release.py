"""The shell, the library and the extension, as they come out of the tarball."""

import re
import subprocess

from adbc_driver_manager import dbapi


def test_shell(release, run_in_shell):
    run_in_shell(release / "bin/duckdb")


def test_library_under_adbc(release, job):
    driver = str(release / "lib/libduckdb.so")
    with dbapi.connect(driver=driver, entrypoint="duckdb_adbc_init") as connection, connection.cursor() as cursor:
        cursor.execute(job.setup)
        cursor.execute(job.query)
        assert cursor.fetchall() == [(job.answer,)]
        cursor.execute(f"EXPLAIN (FORMAT json) {job.query}")
        assert job.operator in cursor.fetchone()[1]


def test_library_exports_what_its_header_declares(release):
    header = subprocess.check_output(["g++", "-E", release / "include/duckdb.h"], text=True)
    declared = set(re.findall(r'visibility\("default"\)\)\)[^;(]*\b(duckdb_\w+)\(', header))
    exported = subprocess.check_output(["nm", "-Dj", "--defined-only", release / "lib/libduckdb.so"], text=True)
    assert "duckdb_open" in declared
    assert declared - set(exported.split()) == set()


def test_extension_installs_from_a_folder(release, build, run_in_shell):
    run_in_shell(build / "official/duckdb", f"INSTALL aggjoin FROM '{release}/repository'; LOAD aggjoin")


def test_extension_is_refused_by_another_version(release, build, tmp_path):
    # The check is the host's, so a file that names another version stands for a host of another version.
    [extension] = release.glob("repository/*/*/aggjoin.duckdb_extension")
    content = extension.read_bytes()
    other = tmp_path / "aggjoin.duckdb_extension"
    other.write_bytes(content[:-512] + re.sub(rb"v\d\.", b"v9.", content[-512:]))
    command = [build / "official/duckdb", "-unsigned", "-no-init", "-c", f"LOAD '{other}'"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert "built specifically for DuckDB version 'v9." in result.stderr
