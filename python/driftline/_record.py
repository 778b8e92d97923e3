"""What a command prints with `--json`, as an object."""

from __future__ import annotations

import copy
import json
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import Any, ClassVar, get_args, get_origin, get_type_hints

from driftline import _html


class Record:
    """Its attributes are the keys of `to_dict()`, with `from_` for `from`."""

    # Attributes that are shown as a table's columns, with a point before one of a nested record.
    _SHOWN: ClassVar[Sequence[str]] = ()

    def __init__(self, data: dict[str, Any], text: str = "", picture: str = "") -> None:
        self._data = data
        self._text = text.rstrip("\n")
        self._picture = picture

    def to_dict(self) -> dict[str, Any]:
        """Plain values, as the command prints them with `--json`."""
        return copy.deepcopy(self._data)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and self._data == other._data

    def __repr__(self) -> str:
        names = self._SHOWN or [name for name in self._types() if name.rstrip("_") in self._data]
        fields = ", ".join(f"{name}={self._value(name)!r}" for name in names)
        return self._text or f"{type(self).__name__}({fields})"

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._types()]

    def _types(self) -> dict[str, Any]:
        kind: type = type(self)
        return _types(kind)

    def _attribute(self, name: str) -> Any:
        if name.startswith("_") or name not in self._types():
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        value = _converted(self._data.get(name.rstrip("_")), self._types()[name])
        setattr(self, name, value)
        return value

    def _value(self, path: str) -> Any:
        name, _, rest = path.partition(".")
        value = getattr(self, name)
        return value._value(rest) if rest else value

    def _repr_html_(self) -> str:
        if self._picture:
            return self._picture
        parts = [table_of([self])] if self._SHOWN else []
        for name in self._types():
            value = getattr(self, name)
            if value and isinstance(value, list) and isinstance(value[0], Record):
                parts.append(table_of(value))
            elif name == "feeds" and value and isinstance(value, dict):
                parts.append(table_of(list(value.values()), list(value)))
        notes = [f"warning: {warning}" for warning in self._data.get("warnings", [])]
        notes += [f"error: {self._data['error']}"] if self._data.get("error") else []
        return _html.block(*parts, *map(_html.line, notes))


# Set from outside, so that a type checker still knows a misspelt attribute.
setattr(Record, "__getattr__", Record._attribute)  # noqa: B010


def table_of(records: Sequence[Record], feeds: Sequence[str] = ()) -> str:
    names = records[0]._SHOWN or list(records[0]._types())
    rows = [[_shown(record._value(name)) for name in names] for record in records[: _html.MOST_ROWS]]
    if feeds:
        names = ["feed", *names]
        rows = [[feed, *row] for feed, row in zip(feeds, rows, strict=False)]
    is_number = [any(type(row[at]) in (int, float) for row in rows) for at in range(len(names))]
    headings = [
        _html.Heading(name.replace(".", " ").replace("_", " ").strip(), "", it)
        for name, it in zip(names, is_number, strict=True)
    ]
    more = _html.line(f"{len(rows)} of {len(records):,} shown") if len(rows) < len(records) else ""
    return _html.table(headings, rows) + more


def _shown(value: object) -> object:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S} UTC"
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False, default=Record.to_dict) if value else ""
    return "" if value is None else round(value, 2) if isinstance(value, float) else value


@cache
def _types(kind: type) -> dict[str, Any]:
    return {name: hint for name, hint in get_type_hints(kind).items() if not name.startswith("_")}


def _converted(value: Any, hint: Any) -> Any:
    """A list that the JSON leaves out is empty."""
    if get_origin(hint) is list:
        return [_converted(item, get_args(hint)[0]) for item in value or []]
    if get_origin(hint) is dict:
        return {name: _converted(item, get_args(hint)[1]) for name, item in (value or {}).items()}
    if hint is bool:
        return bool(value)
    if value is not None and datetime in (hint, *get_args(hint)):
        # Older Pythons take no `Z`, and only six places.
        seconds, _, places = value.removesuffix("Z").partition(".")
        return datetime.fromisoformat(f"{seconds}.{places[:6]:0<6}+00:00")
    kind = next(iter(get_args(hint)), hint)
    return kind(value) if value is not None and isinstance(kind, type) and issubclass(kind, Record) else value
