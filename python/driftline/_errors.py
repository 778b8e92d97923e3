"""Exceptions and warnings."""

import sys
import warnings
from types import FrameType
from typing import Any, ClassVar


class Error(Exception):
    """What every failure and refusal is.

    Attributes:
        code: A stable word such as `restated_file`. Match on it, and not on the message.
        hint: What to do about it.
        file: The file at fault.
        line: The line at fault, counted from 1.
        fields: Other facts by name, such as `column`.
        report: What the function would have returned, if it got so far.
    """

    exit_code: ClassVar[int] = 1

    def __init__(self, message: str, code: str = "invalid_option", hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.code = code
        self.hint = hint
        self.file: str | None = None
        self.line: int | None = None
        self.fields: dict[str, str] = {}
        self.report: Any = None

    def __str__(self) -> str:
        return f"{self.message}\nhint: {self.hint}" if self.hint else self.message


class Failed(Error):
    """Storage, the network or a database failed, or a query met a value that it cannot work with."""


class WrongCall(Error):
    """An argument, the SQL, the contract, the source or the target is wrong."""

    exit_code: ClassVar[int] = 2


class DriftRefused(Error):
    """The columns differ from the contract's or the target's in a way that is not allowed."""

    exit_code: ClassVar[int] = 3


class DataRefused(Error):
    """There are too many rejects, or a file is unreadable, ambiguous or restated."""

    exit_code: ClassVar[int] = 4


class DriftlineWarning(UserWarning):
    """Something was set aside or assumed, and the result is right all the same. `code` says what."""

    def __init__(self, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.code = code


def of_engine(
    exit_code: int, message: str, code: str, hint: str | None, place: tuple[str | None, int | None, dict[str, str]]
) -> Error:
    kind = next((kind for kind in (WrongCall, DriftRefused, DataRefused) if kind.exit_code == exit_code), Failed)
    error = kind(message, code, hint)
    error.file, error.line, error.fields = place
    return error


def warn(message: str, code: str | None) -> None:
    """Points at the line that called into the package."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        level += 1
        frame = frame.f_back
    warnings.warn(DriftlineWarning(message, code), stacklevel=level)


# Tracebacks and pickles then name them as users do.
for _kind in (Error, Failed, WrongCall, DriftRefused, DataRefused, DriftlineWarning):
    _kind.__module__ = "driftline"
