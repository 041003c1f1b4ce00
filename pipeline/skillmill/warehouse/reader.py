"""Reading a finished release from Python."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from skillmill.core.settings import DEFAULT_WAREHOUSE
from skillmill.warehouse.database import Database, Parameters, open_database
from skillmill.warehouse.releases import Location

if TYPE_CHECKING:
    import polars as pl
    import pyarrow as pa


class Warehouse:
    """One release, with its private side when that is at hand. Made by `open_warehouse`."""

    def __init__(self, database: Database) -> None:
        self._database = database

    @property
    def release(self) -> str:
        """The release's name, such as `0001`."""
        return self._database.release.name

    @property
    def manifest(self) -> dict[str, Any]:
        """Its settings, models, source commits, funnel and checksums."""
        return self._database.release.manifest

    @property
    def path(self) -> Path:
        """The folder that may be published; for a remote warehouse, a local copy of it."""
        return Path(self._database.release.folder)

    def arrow(self, sql: str, parameters: Parameters = None) -> "pa.Table":
        """Run a DuckDB query over the views. `parameters` fill its `?` or `$name` marks."""
        return self._database.arrow(sql, parameters)

    def polars(self, sql: str, parameters: Parameters = None) -> "pl.DataFrame":
        """The same as `arrow`, as a Polars frame."""
        import polars as pl

        return pl.DataFrame(self.arrow(sql, parameters))

    def close(self) -> None:
        self._database.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Warehouse: release {self.release} at {self.path}>"


def open_warehouse(location: Location = DEFAULT_WAREHOUSE, release: str | None = None) -> Warehouse:
    """Open the latest release, or the one named.

    `location` is a warehouse (a folder, or a `gs://` or `s3://` URL), or one release, which has no
    private side: its folder, or `hf://datasets/OWNER/NAME` with an optional `@TAG`.
    """
    return Warehouse(open_database(location, release, trusting=True))


def database_of(warehouse: Warehouse) -> Database:
    """What the package's own modules need beyond the public class: the connection and layout."""
    warehouse._database.stop_trusting()
    return warehouse._database
