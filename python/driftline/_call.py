"""Runs a command, and turns what it says into values, warnings, log records and exceptions."""

import json
import logging
import os
from collections.abc import Callable
from typing import Any

from driftline import _native
from driftline._definition import commands
from driftline._errors import WrongCall, warn
from driftline._parameters import constants
from driftline._progress import Progress
from driftline._request import Request
from driftline._result import Result

TICK_SECONDS = 0.05
LEVELS = {"ERROR": logging.ERROR, "WARN": logging.WARNING, "INFO": logging.INFO}

logger = logging.getLogger("driftline")

Reader = Callable[[Any, str, str], object]


class Transcript:
    """What a command has said so far."""

    def __init__(self, is_quiet: bool) -> None:
        self.is_quiet = is_quiet
        self.result: tuple[str, str] | None = None
        self.picture = ""
        self.printed = ""
        self.warnings: list[tuple[str, str | None]] = []

    def take(self, events: list[tuple[str, str, str | None]]) -> None:
        for kind, text, more in events:
            if kind == "result":
                self.result = (text, more or "")
            elif kind == "picture":
                self.picture = text
            elif kind == "printed":
                self.printed += text
            elif kind == "log":
                logger.log(LEVELS.get(more or "", logging.DEBUG), "%s", text)
            elif (text, more) not in self.warnings:
                self.warnings.append((text, more))
                if not self.is_quiet:
                    warn(text, more)
            if kind == "result" and more:
                logger.info("%s", more.rstrip())


def call(name: str, values: dict[str, Any], read: Reader | None = None) -> Any:
    """`read` makes the value from the command's JSON, its text and its picture. Without it, the value is the text."""
    _settle_query(name, values)
    parameters = constants(values.get("params"))
    request = Request(commands()[name], values)
    level = next((level for level in ("DEBUG", "INFO") if logger.isEnabledFor(getattr(logging, level))), None)
    transcript = Transcript(values["quiet"])
    value: object = None
    with Progress(values["quiet"]) as progress:
        running = _native.Call(request.words, request.undivided, request.frames, request.contracts, parameters, level)
        try:
            while not running.wait(TICK_SECONDS):
                transcript.take(running.events())
                progress.show_pass(running.progress())
        except BaseException:
            running.stop()
            raise
        transcript.take(running.events())
        rows = running.rows()
        error = running.error()
        if rows or (name == "sql" and not error):
            value = result = Result(rows or _native.Rows(), transcript.warnings, values["quiet"])
            result._prefetch(progress)
    if read and transcript.result:
        value = read(json.loads(transcript.result[0]), transcript.result[1], transcript.picture)
    if values.get("github"):
        print(transcript.printed, end="")
    if error:
        error.report = value
        raise error
    return transcript.printed if value is None and not read else value


def plain(data: Any, _text: str, _picture: str) -> object:
    return data


def _settle_query(name: str, values: dict[str, Any]) -> None:
    query = values.get("query")
    if name == "sql" and isinstance(query, os.PathLike) and values["file"] is None:
        values["query"], values["file"] = None, query
    if name != "load":
        return
    # The command takes its one path for the target, and here that might be the source's.
    if values["target"] is None or (query is None) == (values["source"] is None):
        hint = "write load(source, target), or load(query=sql, target=target)"
        raise WrongCall("a load takes a target, and either a source or a query", "missing_option", hint)
    if query is None and (values["params"] or values["sources"]):
        raise WrongCall(
            "params and sources are for a query, and none is given", "conflicting_options", "leave them out"
        )
