"""Merganser's joins on a Dask cluster. Dask schedules, shuffles and retries; the operators run in its tasks."""

try:
    import dask.dataframe  # noqa: F401
    import distributed  # noqa: F401
except ImportError as error:
    raise ImportError(f"merganser.dask needs the extra: pip install 'merganser[dask]' ({error})") from error

from ._asof.merge import merge_asof
from ._sql.query import sql
from ._sql.syntax import CannotSplitError

__all__ = ["CannotSplitError", "merge_asof", "sql"]
