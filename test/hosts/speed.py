"""Usage: speed.py LOAD_STATEMENT HOST_COMMAND...

Times one query for each operator in a host, with the operators on and off in turn.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

TABLES = """
CREATE TABLE e AS
SELECT (hash(i) % 30_000)::INTEGER AS source, (hash(i, 1) % 30_000)::INTEGER AS target FROM range(600_000) t(i);
CREATE TABLE quotes AS
SELECT 'S' || hash(i) % 500 AS symbol, make_timestamp(100 * i) AS time, (hash(i, 1) % 10_000)::INTEGER AS price
FROM range(2_000_000) t(i);
CREATE TABLE trades AS
SELECT 'S' || hash(i, 2) % 500 AS symbol, make_timestamp(200 * i + 7) AS time, 1 + i % 9 AS shares
FROM range(1_000_000) t(i)"""

QUERIES = {
    "three hops": "SELECT count(*) FROM e a JOIN e b ON a.target = b.source JOIN e c ON b.target = c.source",
    "ticks": "SELECT count(price), sum(shares * price) FROM trades ASOF LEFT JOIN quotes USING (symbol, time)",
}
PAIRS = 3


def ask(host: subprocess.Popen[str], sql: str) -> tuple[float, list[str]]:
    """The seconds that a request takes, and its rows."""
    start = time.perf_counter()
    print(f"{sql}\n;\n.print done", file=host.stdin, flush=True)
    rows = []
    while (line := host.stdout.readline()) != "done\n":
        if not line:
            sys.exit("The host has exited")
        rows.append(line)
    return time.perf_counter() - start, rows


def time_pair(host: subprocess.Popen[str], query: str) -> tuple[float, float, float]:
    """The speed-up, and the seconds with the operators on and off."""
    ask(host, "RESET disabled_optimizers")
    on, ours = ask(host, query)
    ask(host, "SET disabled_optimizers = 'extension'")
    off, theirs = ask(host, query)
    if not ours or ours != theirs:
        sys.exit(f"The answer is {ours}, and {theirs} with the operators off: {query}")
    return off / on, on, off


def main() -> None:
    command = [str(Path(word).absolute()) if Path(word).is_file() else word for word in sys.argv[2:]]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(command, cwd=folder, **pipes) as host:
        ask(host, f"{sys.argv[1]}; {TABLES}")
        for name, query in QUERIES.items():
            pairs = sorted(time_pair(host, query) for _ in range(PAIRS))
            ratio, on, off = pairs[PAIRS // 2]
            spread = f"{pairs[0][0]:.1f} to {pairs[-1][0]:.1f}"
            print(f"{name}: {on:.3f} s against {off:.3f} s, {ratio:.1f} times as fast ({spread})")


if __name__ == "__main__":
    main()
