"""The prompt, in a pseudo-terminal."""

import pexpect
import pytest

# Shown when the line editor has taken the terminal and is waiting for keys.
PROMPT = r"\x1b\[\?2004h.*?D "
UP = "\x1b[A"


@pytest.fixture
def terminal(ours):
    def start():
        arguments = ["-list", "-noheader"]
        options = {"cwd": ours.folder, "env": ours.environment, "encoding": "utf-8", "timeout": 200}
        started.append(pexpect.spawn(str(ours.binary), arguments, **options))
        started[-1].expect(PROMPT)
        return started[-1]

    started = []
    yield start
    for process in started:
        process.close(force=True)


def enter(shell, keys, answer=""):
    shell.send(keys + "\r")
    shell.expect_exact(answer)
    shell.expect(PROMPT)


def test_statement_of_several_lines_returns_from_history(terminal):
    first = terminal()
    enter(first, "SELECT 1234\r* 2;", "2468")
    first.sendeof()
    first.expect(pexpect.EOF)
    assert first.wait() == 0
    enter(terminal(), UP, "2468")


def test_highlighting(terminal):
    shell = terminal()
    shell.send("SELECT 'a'")
    shell.expect_exact("\x1b[32mSELECT \x1b[33m'a'")


def test_prompt(terminal):
    shell = terminal()
    enter(shell, ".prompt '{color:red}{setting:current_database_and_schema}{color:reset} {sql:SELECT 6 * 7} D '")
    shell.send("CREATE SCHEMA s; USE s;\r")
    shell.expect_exact("\x1b[31mmemory.s\x1b[0m 42 D ")
    shell.send(".prompt '{max_length:12}{setting:memory_limit}{setting:memory_usage}{setting:swap_usage}'\r")
    shell.expect(r"\d[\d. kMGB]{5}\.\.\. D ")


def test_completion(terminal):
    shell = terminal()
    enter(shell, "CREATE TABLE waterfowl AS SELECT 6 * 111 AS wingspan;")
    enter(shell, "SELE\t wings\t FROM waterf\t;", "666")
    enter(shell, ".maxr\t", "current max rows")


def test_progress_bar_and_interrupt(terminal):
    shell = terminal()
    enter(shell, "CREATE TABLE t AS SELECT 7 * 111; SET progress_bar_time = 10;")
    shell.send("SELECT sum(hash(range)) FROM range(1_000_000_000_000);\r")
    shell.expect(r"\d+% ▕")
    shell.sendintr()
    shell.expect("Interrupted")
    shell.expect(PROMPT)
    shell.send("half a statement")
    shell.sendintr()
    shell.expect(PROMPT)
    enter(shell, "FROM t;", "777")
