"""A query's rows."""

from __future__ import annotations

import importlib
import json
import shutil
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from driftline import _html, _native
from driftline._errors import warn
from driftline._progress import Progress

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

# A smaller result is whole, and has given any error, by the time that `sql` returns.
PREFETCH_BYTES = 16 << 20


class Result:
    """A query's rows, for any library that reads `__arrow_c_stream__`.

    It can be read more than once. Up to 64 MB of rows are kept for that. For more, each reading runs the query.
    """

    __module__ = "driftline"

    def __init__(self, rows: _native.Rows, warnings: list[tuple[str, str | None]], is_quiet: bool) -> None:
        self._rows = rows
        self._warnings = warnings
        self._is_quiet = is_quiet

    @property
    def columns(self) -> list[str]:
        """The columns' names. One that a join repeats gets a number."""
        return self._rows.names()

    @property
    def warnings(self) -> list[str]:
        """What was set aside or assumed in reading the sources."""
        self._warn_late()
        return [message for message, _ in self._warnings]

    @property
    def warning_codes(self) -> list[str | None]:
        """The code of each of the `warnings`."""
        self._warn_late()
        return [code for _, code in self._warnings]

    def to_polars(self) -> polars.DataFrame:
        """All rows as a Polars frame, which shares their memory."""
        frame: polars.DataFrame = _library("polars").DataFrame(self._gather("polars"))
        return frame

    def to_pandas(self) -> pandas.DataFrame:
        """All rows as a pandas frame with Arrow's types, so that decimals and integers with nulls stay exact."""
        types = _library("pandas").ArrowDtype
        frame: pandas.DataFrame = _library("pyarrow").table(self._gather("pandas")).to_pandas(types_mapper=types)
        return frame

    def to_arrow(self) -> pyarrow.Table:
        """All rows as a pyarrow table, which shares their memory."""
        return _library("pyarrow").table(self._gather("pyarrow"))

    def to_dicts(self) -> list[dict[str, Any]]:
        """All rows as Python's own values. It needs no other library."""
        names = self.columns
        return [dict(zip(names, row, strict=True)) for row in self._gather("pyarrow").rows()]

    def rows(self) -> Iterator[tuple[Any, ...]]:
        """Streams the rows as tuples of Python's own values."""
        for batch in self.batches(1):
            yield from zip(*batch._rows.columns(), strict=True)

    def batches(self, rows: int = 100_000) -> Iterator[Result]:
        """Streams the rows in pieces, each a `Result` with at least so many rows unless it is the last."""
        batches = self._rows.batches()
        while batch := batches.take(max(rows, 1)):
            yield Result(batch, [], is_quiet=True)
        self._warn_late()

    def count(self) -> int:
        """The number of rows. It streams them unless they are all at hand."""
        count = self._rows.count()
        return sum(batch.count() for batch in self.batches()) if count is None else count

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._rows.stream_capsule()

    def __arrow_c_schema__(self) -> object:
        return self._rows.schema_capsule()

    def __repr__(self) -> str:
        preview, footer = self._preview()
        return f"{preview['text']}\n({footer})" if self.columns else "(no rows to show)"

    def _repr_html_(self) -> str | None:
        preview, footer = self._preview()
        headings = [_html.Heading(it["name"], it["type"], it["is_number"]) for it in preview["columns"]]
        return _html.block(_html.table(headings, preview["rows"]), _html.line(footer)) if headings else None

    def _preview(self) -> tuple[dict[str, Any], str]:
        preview = json.loads(self._rows.preview(_html.MOST_ROWS, shutil.get_terminal_size((120, 24)).columns))
        shown = len(preview["rows"])
        count = self._rows.count()
        if count is None:
            return preview, f"the first {shown} rows"
        return preview, f"{count:,} row{'' if count == 1 else 's'}" + (f", {shown} shown" if shown < count else "")

    def _prefetch(self, progress: Progress) -> None:
        self._rows.prefetch(PREFETCH_BYTES, progress.show_rows)
        self._warn_late()

    def _gather(self, library: str) -> Result:
        with Progress(self._is_quiet) as progress:
            rows = self._rows.gather(library, progress.show_rows)
        self._warn_late()
        return Result(rows, [], is_quiet=True)

    def _warn_late(self) -> None:
        """A database's values that had to be replaced are only known once they have been read."""
        for message in self._rows.take_warnings():
            warning = (message, "values_replaced")
            if warning not in self._warnings:
                self._warnings.append(warning)
                if not self._is_quiet:
                    warn(*warning)


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name != name:
            raise
        raise ModuleNotFoundError(f"this needs {name}: pip install {name}", name=name) from None
