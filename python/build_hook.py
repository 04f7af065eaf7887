"""Builds the extensions for the wheel.

`make wheel` names a toolchain in MERGANSER_TOOLCHAIN, and gets an extension for every known release of DuckDB.
`pip install` names none, and gets the one for the `duckdb` package beside it, which is the quick way. Either gets the
releases in MERGANSER_RELEASES instead, if that is set.
"""

import os
import platform
import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PROCESSORS = {"linux_amd64": "x86_64", "linux_arm64": "aarch64"}
PLATFORMS = {processor: name for name, processor in PROCESSORS.items()}


def known_releases(root: str) -> list[str]:
    lines = Path(root, "scripts/duckdb-releases.txt").read_text().splitlines()
    return [line.split()[0] for line in lines if not line.startswith("#")]


def installed_release() -> str:
    """The version of `duckdb` where pip is installing, or nothing. Pip hides it from a build with PYTHONPATH."""
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYTHONNOUSERSITE")}
    command = [sys.executable, "-c", "import importlib.metadata as m; print(m.version('duckdb'))"]
    return subprocess.run(command, env=environment, capture_output=True, text=True).stdout.strip()


class BuildExtensions(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        toolchain = os.environ.get("MERGANSER_TOOLCHAIN")
        releases = known_releases(self.root)
        if not toolchain:
            installed = installed_release()
            toolchain, releases = "native", [installed if installed in releases else releases[-1]]
        releases = os.environ.get("MERGANSER_RELEASES", "").split() or releases
        subprocess.run(["scripts/build-extension", toolchain, *releases], cwd=self.root, check=True)

        processor = PROCESSORS.get(toolchain, platform.machine())
        for release in releases:
            file = f"extensions/v{release}/{PLATFORMS[processor]}/aggjoin.duckdb_extension"
            build_data["force_include"][str(Path(self.root, "build", file))] = f"merganser/{file}"
        # DuckDB loads the extension, not Python, so one wheel serves every Python version.
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{'linux' if toolchain == 'native' else 'manylinux_2_28'}_{processor}"
