"""Turns a function's arguments into the words of its command, and what goes with those in memory."""

import json
import os
from collections.abc import Iterable, Mapping
from datetime import timedelta
from numbers import Real
from typing import Any

from driftline import _native
from driftline._definition import Argument, Command
from driftline._errors import WrongCall
from driftline._frames import is_instance, read_frame


class Request:
    def __init__(self, command: Command, values: dict[str, Any]) -> None:
        self.command = command
        self.undivided: list[str] = []
        self.frames: dict[str, _native.Frame] = {}
        self.contracts: dict[str, str] = {}
        flags: list[str] = []
        positional: list[str] = []
        for argument in command.arguments:
            value = values[argument.name]
            if value is not None and argument.flag:
                flags += self._flags(argument, value)
            elif value is not None:
                positional += self._texts(argument, value)
            elif argument.is_required and values.get("query") is None:
                raise WrongCall(f"{argument.name} is needed, and is None", "missing_option")
        # No value can then be taken for a flag.
        self.words = [*command.words, *flags, "--", *positional]

    def _flags(self, argument: Argument, value: object) -> list[str]:
        if argument.shape == "switch" or (argument.shape == "text" and argument.may_lack_value and _is_bool(value)):
            return [f"--{argument.flag}"] if _boolean(argument, value) else []
        return [f"--{argument.flag}={text}" for text in self._texts(argument, value)]

    def _texts(self, argument: Argument, value: object) -> list[str]:
        if argument.shape == "boolean":
            return [str(_boolean(argument, value)).lower()]
        if argument.shape == "mapping":
            self.undivided.append(argument.flag or "")
            return self._pairs(argument, value)
        if argument.shape != "list" or isinstance(value, str | Mapping) or not isinstance(value, Iterable):
            return [self._text(argument, value)]
        self.undivided.append(argument.flag or "")
        texts = [self._text(argument, item) for item in value]
        if not texts and argument.name == "tables":
            raise WrongCall("tables is an empty list", hint="name some, or leave it out to take all")
        return texts or ([""] if argument.name == "null_values" else [])

    def _pairs(self, argument: Argument, value: object) -> list[str]:
        if not isinstance(value, Mapping):
            raise _wrong_type(argument, "a dict", value)
        if argument.name != "sources":
            return [f"{self._text(argument, key)}={self._text(argument, item)}" for key, item in value.items()]
        for name in value:
            if not isinstance(name, str) or not name or set(name) & set("=/:"):
                raise WrongCall("a key of sources cannot be the name of a table", hint="use letters, digits and _")
        return [f"{name}={self._source(argument, source, f'data frame {name}')}" for name, source in value.items()]

    def _text(self, argument: Argument, value: object) -> str:
        if argument.name == "source":
            return self._source(argument, value, "data frame")
        if isinstance(value, Mapping) and self.command.takes_contract(argument):
            return self._contract(value)
        if isinstance(value, os.PathLike) or (isinstance(value, str) and argument.is_path):
            return _path(value)
        if isinstance(value, timedelta):
            return f"{value // timedelta(microseconds=1)}us"
        if isinstance(value, str):
            # An enum's `str()` is its name.
            return str.__str__(value)
        if isinstance(value, Real) and not _is_bool(value) and not argument.is_path:
            return str(value).removesuffix(".0")
        raise _wrong_type(argument, "a path" if argument.is_path else "text or a number", value)

    def _source(self, argument: Argument, value: Any, name: str) -> str:
        if isinstance(value, str | os.PathLike):
            return _path(value)
        if is_instance(value, "polars", "LazyFrame"):
            raise WrongCall(f"{argument.name} is a LazyFrame, which has no rows yet", hint="give it its collect()")
        if not hasattr(value, "__arrow_c_stream__"):
            raise _wrong_type(argument, "a path, an address, or a frame with __arrow_c_stream__", value)
        self.frames[name] = read_frame(name, value, outlives_call=self.command.words == ["sql"])
        return name

    def _contract(self, contract: Mapping[str, Any]) -> str:
        name = "the contract" if not self.contracts else f"contract {len(self.contracts) + 1}"
        self.contracts[name] = json.dumps(contract, indent=1, ensure_ascii=False, default=_as_json)
        return name


def _as_json(value: object) -> object:
    """A date or a decimal is written as it would be in a contract's file."""
    return dict(value) if isinstance(value, Mapping) else str(value)


def _path(value: str | os.PathLike[str]) -> str:
    """A shell would have put in the home folder."""
    text = os.fsdecode(value)
    return os.path.expanduser(text) if text.startswith(("~/", f"~{os.sep}")) else text  # noqa: PTH111


def _is_bool(value: object) -> bool:
    return is_instance(value, "builtins", "bool") or is_instance(value, "numpy", "bool_")


def _boolean(argument: Argument, value: object) -> bool:
    if not _is_bool(value):
        raise _wrong_type(argument, "True or False", value)
    return bool(value)


def _wrong_type(argument: Argument, wanted: str, value: object) -> WrongCall:
    return WrongCall(f"{argument.name} takes {wanted}, and was given a value of the type {type(value).__name__}")
