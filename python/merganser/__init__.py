"""DuckDB connections with Merganser's operators, AGGJOIN and ASOF_STREAM."""

from importlib.metadata import version

from ._connection import NoOperatorsWarning, connect, make_default, sql
from ._extension import extension_path

__all__ = ["NoOperatorsWarning", "connect", "extension_path", "make_default", "sql"]
__version__ = version("merganser")
