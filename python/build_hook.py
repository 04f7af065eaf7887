"""Builds the extension for the wheel."""

import platform
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

EXTENSION = "aggjoin.duckdb_extension"


class BuildExtension(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        subprocess.run(["make", "extension"], cwd=self.root, check=True)
        build_data["force_include"][str(Path(self.root, "build/release", EXTENSION))] = f"merganser/{EXTENSION}"
        # DuckDB loads the extension, not Python, so one wheel serves every Python version.
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-linux_{platform.machine()}"
