"""Load and query data whose schema keeps changing.

Each command of the `driftline` program is a function of its name, and each flag an argument:

    driftline.sql("select * from 'drops'", date_order="dmy").to_polars()
    driftline.load("drops", "lake/customers", contract="customers.yaml").rows.loaded
"""

import importlib

# As `typing` has it, which takes longer to import than the command may.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from driftline import contract, reports
    from driftline._commands import (
        check,
        completions,
        copy,
        history,
        init,
        load,
        man,
        migrate,
        rejects,
        run,
        schema,
        sql,
        status,
        unload,
        vacuum,
        verify,
    )
    from driftline._errors import DataRefused, DriftlineWarning, DriftRefused, Error, Failed, WrongCall
    from driftline._result import Result
    from driftline.reports import Report, Schema

    __version__: str

__all__ = [
    "DataRefused",
    "DriftRefused",
    "DriftlineWarning",
    "Error",
    "Failed",
    "Report",
    "Result",
    "Schema",
    "WrongCall",
    "check",
    "completions",
    "contract",
    "copy",
    "history",
    "init",
    "load",
    "man",
    "migrate",
    "rejects",
    "reports",
    "run",
    "schema",
    "sql",
    "status",
    "unload",
    "vacuum",
    "verify",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """The command needs none of these, so they are imported when first used."""
        if name == "__version__":
            return importlib.import_module("driftline._native").VERSION
        if name in ("contract", "reports"):
            return importlib.import_module(f"driftline.{name}")
        if name not in __all__:
            raise AttributeError(f"module 'driftline' has no attribute {name!r}")
        modules = (importlib.import_module(f"driftline.{it}") for it in ("_errors", "_result", "reports", "_commands"))
        return globals().setdefault(name, next(getattr(module, name) for module in modules if hasattr(module, name)))

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
