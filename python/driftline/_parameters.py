"""Python's values as constants of SQL. Each is one operand, whatever it holds."""

import os
import sys
from collections.abc import Mapping, Sequence, Set
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum
from numbers import Integral
from typing import Any

from driftline._errors import WrongCall

MOST_DIGITS = 38


def constants(params: object) -> tuple[list[str], dict[str, str]]:
    """Those by position, and those by name."""
    if params is None:
        return [], {}
    if isinstance(params, Mapping):
        return [], {str(name): _constant(value) for name, value in params.items()}
    if isinstance(params, Sequence) and not isinstance(params, str | bytes):
        return [_constant(value) for value in params], {}
    raise WrongCall("params takes a list or a dict", hint="write one value as params=[value]")


def _text(value: str) -> str:
    return "'" + str.replace(value, "'", "''") + "'"


def _cast(text: str, type_name: str) -> str:
    return f"cast({_text(text)} as {type_name})"


def _constant(value: Any) -> str:
    value = _plain(value)
    match value:
        case None:
            return "null"
        case bool():
            return "true" if value else "false"
        case str():
            return _text(value)
        case Integral() if -(2**63) < int(value) < 2**63:
            # Without a sign, `ORDER BY` would take it for a position.
            return f"({int(value):+})"
        case Integral():
            return _decimal(Decimal(int(value)))
        case float():
            return _cast(float.__repr__(value), "double")
        case Decimal():
            return _decimal(value)
        case bytes() | bytearray() | memoryview():
            return f"x'{value.hex()}'"
        case date() | time() | timedelta():
            return _moment(value)
        case Mapping() if value:
            return "{" + ", ".join(f"{_text(str(name))}: {_constant(item)}" for name, item in value.items()) + "}"
        case Sequence() | Set():
            return "[" + ", ".join(map(_constant, value)) + "]"
    raise WrongCall(f"SQL has no value for a parameter of the type {type(value).__name__}", hint="convert it first")


def _plain(value: Any) -> Any:
    """What other libraries' values stand for."""
    pandas, numpy, uuid = (sys.modules.get(name) for name in ("pandas", "numpy", "uuid"))
    if isinstance(value, Enum):
        return _plain(value.value)
    if isinstance(value, os.PathLike) or (uuid and isinstance(value, uuid.UUID)):
        return os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)
    if pandas and (value is pandas.NaT or value is pandas.NA):
        return None
    if numpy and isinstance(value, numpy.generic | numpy.ndarray):
        if value.dtype.kind not in "mM":
            return value.tolist()
        # In nanoseconds, `tolist()` would give plain numbers.
        coarse = value.astype(f"{value.dtype.kind}8[us]") if value.dtype.name.endswith("[ns]") else value
        if not numpy.array_equal(coarse, value, equal_nan=True):
            raise _too_fine()
        if coarse.dtype.name in ("timedelta64[M]", "timedelta64[Y]"):
            raise WrongCall("a parameter counts months, which have no one length", hint="write interval (?) month")
        return coarse.tolist()
    # A Series, or an array of pandas.
    if hasattr(value, "to_list") or (pandas and isinstance(value, pandas.api.extensions.ExtensionArray)):
        return value.to_list() if hasattr(value, "to_list") else value.tolist()
    return value


def _decimal(value: Decimal) -> str:
    _, digits, exponent = value.as_tuple()
    if isinstance(exponent, int):
        places = max(-exponent, 0)
        precision = max(len(digits) + exponent, 0) + places
        if precision <= MOST_DIGITS:
            return _cast(f"{value:f}", f"decimal({precision}, {places})")
    raise WrongCall(f"a parameter is no decimal of up to {MOST_DIGITS} digits", hint="round it, or pass a float")


def _moment(value: date | time | timedelta) -> str:
    if getattr(value, "nanosecond", 0) or getattr(value, "nanoseconds", 0):
        raise _too_fine()
    match value:
        case timedelta():
            sign = -1 if value < timedelta() else 1
            days, rest = divmod(abs(value), timedelta(days=1))
            return _cast(f"{sign * days} days {sign * (rest // timedelta(microseconds=1))} microseconds", "interval")
        case datetime() if value.utcoffset() is not None:
            return _cast(value.astimezone(timezone.utc).isoformat(" "), "timestamptz")
        case datetime():
            return _cast(value.isoformat(" "), "timestamp")
        case time() if value.tzinfo:
            raise WrongCall("SQL has no time of day with a zone", hint="pass a datetime")
    return _cast(value.isoformat(), "time" if isinstance(value, time) else "date")


def _too_fine() -> WrongCall:
    return WrongCall("a parameter has nanoseconds, and SQL's times end at microseconds", hint="round it first")
