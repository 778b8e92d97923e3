"""What arguments may be."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Protocol, TypeAlias


class ArrowStream(Protocol):
    """A Polars or pandas frame, a pyarrow table or reader, a DuckDB relation, a `Result`, or the like."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


StrPath: TypeAlias = str | PathLike[str]
Source: TypeAlias = StrPath | ArrowStream
Contract: TypeAlias = StrPath | Mapping[str, Any]
Params: TypeAlias = Sequence[Any] | Mapping[str, Any]
