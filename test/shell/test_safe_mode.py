"""Safe mode refuses what the official shell's refuses."""

import pytest

FILES = {"data.csv": "a\n1\n", "script.sql": "SELECT 'script';"}

COMMANDS = [
    ".cd ..",
    ".import data.csv t",
    ".log a.txt",
    ".once a.txt",
    ".output a.txt",
    ".output '|cat > a.txt'",
    ".open a.txt",
    ".pager cat",
    ".read script.sql",
    ".sh touch a.txt",
    ".system touch a.txt",
]
STATEMENTS = [
    "FROM 'data.csv';",
    "COPY (SELECT 1) TO 'a.txt';",
    "ATTACH 'a.txt';",
    "SELECT getenv('HOME');",
    "SET enable_external_access = true;",
    "RESET lock_configuration;",
]


@pytest.mark.parametrize("start", [["-safe"], ["-cmd", ".safe_mode"]], ids=" ".join)
def test_refusals(same, ours, start):
    result = same("-csv", *start, script="\n".join([*COMMANDS, "SELECT 1;"]), files=FILES)
    assert result.stderr.count(b"cannot be used in -safe mode") == len(COMMANDS)
    result = same("-csv", *start, script="\n".join(STATEMENTS))
    refusals = result.stderr.count(b"Permission Error: ") + result.stderr.count(b"configuration has been locked")
    assert refusals == len(STATEMENTS)
    assert {file.name for file in ours.folder.iterdir()} == set(FILES)


def test_the_database_and_the_command_line_still_work(same):
    work = ["-c", "CREATE TABLE t AS SELECT 1", "-c", ".safe_mode", "-c", ".dump", "-f", "script.sql"]
    assert same("-safe", "-csv", "a.db", *work, files=FILES).returncode == 0


def test_the_init_file_is_bound_too(same):
    assert same("-safe", "-c", "SELECT 1", files={".duckdbrc": ".shell touch a.txt"}).returncode == 1


def test_safe_mode_that_cannot_be_entered_is_an_error(ours):
    result = ours.run("-c", "SET lock_configuration = true", "-c", ".safe_mode", "-c", ".print unprotected")
    assert (result.returncode, result.stdout) == (1, b"")
