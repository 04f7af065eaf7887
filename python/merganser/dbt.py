"""A plugin for dbt-duckdb, which a profile names as `module: merganser.dbt`."""

from typing import Any

from dbt.adapters.duckdb.plugins import BasePlugin

import duckdb

from ._loading import Loader


class Plugin(BasePlugin):  # type: ignore[misc]
    def update_connection_config(self, creds: object, config: dict[str, Any]) -> None:
        self.loader = Loader(config)
        config.clear()
        config.update(self.loader.opening_config)

    def configure_connection(self, conn: duckdb.DuckDBPyConnection) -> None:
        self.loader.load(conn)
