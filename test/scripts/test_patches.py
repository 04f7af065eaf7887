"""Applying, editing and exporting the patches, in a copy of the checkout."""

import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EDITED = "src/common/printer.cpp"
GIT = "git -C duckdb -c user.name=test -c user.email="
OVERLAY = 'source scripts/common.sh && scripts/overlay "$(engine_directory)/source" overlay'


@pytest.fixture
def run(tmp_path):
    for folder in ("scripts", "patches"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    shutil.copy(ROOT / "Cargo.toml", tmp_path)

    def run(command, fails=False):
        result = subprocess.run(["bash", "-c", command], cwd=tmp_path, capture_output=True, text=True)
        assert (result.returncode != 0) == fails, result.stderr
        return result.stderr

    return run


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_round_trip(run, tmp_path):
    run(OVERLAY)
    before = contents(tmp_path / "overlay")
    run(f"scripts/apply-patches && {OVERLAY}")
    assert contents(tmp_path / "overlay") == before

    run(f"echo '// edited' >> duckdb/{EDITED} && {OVERLAY}")
    edited = contents(tmp_path / "overlay")
    assert edited[EDITED].endswith(b"// edited\n")
    assert b"ub_src_common.cpp" in edited["units"]
    assert "uncommitted" in run("scripts/export-patches", fails=True)

    run(f"{GIT} commit -am 'Edit the printer' -m 'The reason.' && scripts/export-patches")
    assert (tmp_path / "patches/edit-the-printer.patch").read_text().startswith("Edit the printer\n\nThe reason.\n")
    assert set(contents(tmp_path / "patches")) == {*contents(ROOT / "patches"), "edit-the-printer.patch"}

    run("echo >> duckdb/src/include/duckdb.hpp")
    assert ".cpp files" in run(OVERLAY, fails=True)

    run(f"rm -rf duckdb && {OVERLAY}")
    assert contents(tmp_path / "overlay") == edited


def test_patch_that_does_not_fit_is_named(run, tmp_path):
    (tmp_path / "patches/stale.patch").write_text(
        f"Stale\n\n--- a/{EDITED}\n+++ b/{EDITED}\n@@ -1 +1 @@\n-gone\n+new\n"
    )
    run("echo stale.patch >> patches/series")
    assert "stale.patch" in run(OVERLAY, fails=True)
    assert "stale.patch" in run("scripts/apply-patches", fails=True)
    assert (tmp_path / f"duckdb/{EDITED}.rej").exists()


def test_unity_file_changes_when_one_more_part_is_patched(run, tmp_path):
    unit = tmp_path / "overlay/ub_src_common.cpp"
    run(f"scripts/apply-patches && echo >> duckdb/{EDITED} && {OVERLAY}")
    before = unit.read_bytes()
    run(f"echo >> duckdb/src/common/random_engine.cpp && {OVERLAY}")
    assert unit.read_bytes() != before
