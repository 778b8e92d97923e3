"""The program's commands and flags, as functions and their arguments. Nothing here lists them."""

import json
from functools import cache
from typing import Any, NamedTuple

from driftline import _native

# These only say how a terminal is written to. Python has objects, `logging` and `help()` instead.
FOR_TERMINALS = {"help", "version", "json", "log-format", "verbose", "max-rows"}
RUN_ON_CLUSTERS = {"load", "copy", "sql"}


class Argument(NamedTuple):
    name: str
    # None if it is positional.
    flag: str | None
    # switch, boolean, integer, number, list, mapping or text.
    shape: str
    # What `--help` calls its value, such as FILE.
    value: str
    choices: list[str]
    default: str | None
    is_required: bool
    may_lack_value: bool
    help: str

    @property
    def is_path(self) -> bool:
        return self.value not in ("QUERY", "FEED") and (
            self.flag is None or "FILE" in self.value or self.value == "DIR"
        )


class Command(NamedTuple):
    words: list[str]
    about: str
    arguments: list[Argument]

    def takes_contract(self, argument: Argument) -> bool:
        """Whether a dict can stand for the file. `accept` edits its file, and `import` reads another format."""
        only_reads = self.words[0] == "contract" and self.words[1] in ("lint", "diff", "export")
        return argument.flag == "contract" or (only_reads and argument.flag is None)


def _is_offered(command: str, argument: dict[str, Any]) -> bool:
    flag = argument["flag"] or ""
    if flag.startswith("cluster"):
        return command in RUN_ON_CLUSTERS
    prints_rows = flag == "format" and "markdown" in argument["choices"]
    return not (argument["is_hidden"] or flag in FOR_TERMINALS or prints_rows)


def _argument(described: dict[str, Any]) -> Argument:
    flag = described["flag"]
    name = "sources" if flag == "source" else (flag or described["id"]).replace("-", "_")
    return Argument(name, *(described[field] for field in Argument._fields[1:]))


@cache
def commands() -> dict[str, Command]:
    """By names such as `contract init`. A cluster's servers are processes of their own, and have no function."""
    found = {}
    for described in json.loads(_native.commands()):
        name = " ".join(described["words"])
        offered = [_argument(argument) for argument in described["arguments"] if _is_offered(name, argument)]
        if not name.startswith("cluster "):
            found[name] = Command(described["words"], described["about"], offered)
    return found
