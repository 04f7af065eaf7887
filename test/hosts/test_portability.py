"""The wheel of `make wheel` asks no more of a system than its tag says."""

import platform
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
RELEASES = re.findall(r"^[\d.]+", (ROOT / "scripts/duckdb-releases.txt").read_text(), re.MULTILINE)


def test_auditwheel_agrees_with_the_tag(tmp_path):
    [wheel] = ROOT.glob(f"build/dist/*-manylinux_2_28_{platform.machine()}.whl")
    # auditwheel does not see the library that the extension holds as data, so this copy has each as a file too.
    unpacked = shutil.copy(wheel, tmp_path)
    with zipfile.ZipFile(unpacked, "a") as archive:
        files = [name for name in archive.namelist() if name.endswith(".duckdb_extension")]
        assert sorted(Path(name).parts[-3] for name in files) == [f"v{release}" for release in RELEASES]
        for name in files:
            content = archive.read(name)
            library = tmp_path / "operators.so"
            library.write_bytes(content[content.index(b"\x7fELF", 1) :].replace(b"@" * 10, b"libc.so.6\0", 1))
            archive.write(library, f"{name}.so")
            # A function that the old libraries lack would have been left for the host to supply.
            undefined = subprocess.check_output(["nm", "-Du", library], text=True)
            assert [line for line in undefined.splitlines() if not re.search(" w |@|duckdb", line)] == []
    report = " ".join(
        subprocess.check_output([ROOT / "build/auditwheel/bin/auditwheel", "show", unpacked], text=True).split()
    )
    assert int(re.search(r'consistent with the following platform tag: "manylinux_2_(\d+)_', report)[1]) <= 28
