"""What the functions return, other than rows. The manual's page on exit codes and JSON explains each attribute."""

from __future__ import annotations

from datetime import datetime
from typing import Any, Literal, TypeAlias

from driftline import _html
from driftline._record import Record, table_of

Status: TypeAlias = Literal["loaded", "unchanged", "passed", "unloaded", "migrated", "refused", "failed"]


class Seconds(Record):
    """Time on the clock."""

    total: float


class FileCounts(Record):
    """Files that were loaded, and files that were known or passed over."""

    loaded: int
    skipped: int


class RowCounts(Record):
    """Rows read are always rows loaded plus rows rejected."""

    read: int
    loaded: int
    rejected: int


class Changes(Record):
    """What a load did to its table's rows."""

    inserted: int
    updated: int
    superseded: int
    removed: int


class SourceReport(Record):
    """A file that the target did not already know."""

    path: str
    outcome: Literal["loaded", "duplicate", "refused", "waiting"]


class Drift(Record):
    """One difference from the expected columns, with its verdict and the first file that showed it."""

    column: str
    kind: Literal["added", "removed", "renamed", "widened", "changed", "reordered"]
    from_: str | None
    to: str | None
    verdict: Literal["absorb", "fail", "ignore", "reject"]
    file: str


class MigrationStep(Record):
    """One change that `migrate` made, or would make."""

    column: str
    kind: str
    from_: str | None
    to: str | None
    rows: int | None
    section: str | None


class _Outcome(Record):
    warnings: list[str]
    warning_codes: list[str]
    error: str | None
    error_code: str | None
    seconds: Seconds


class Report(_Outcome):
    """What a load, a check, an unload, a replay or a migration did."""

    _SHOWN = ("status", "dataset", "load_id", "files.loaded", "rows.loaded", "rows.rejected", "seconds.total")

    status: Status
    dataset: str | None
    contract_version: int | None
    owner: str | None
    load_id: int | None
    bytes: int
    files: FileCounts
    rows: RowCounts
    changes: Changes
    drift: list[Drift]
    migration: list[MigrationStep]
    sources: list[SourceReport]
    statements: list[str]
    unloaded_files: list[str]


class ColumnChange(Record):
    """A column that a load added or retyped."""

    name: str
    type: str
    file: str | None
    section: str | None


class PastLoad(Report):
    """One entry of a target's history."""

    _SHOWN = ("load_id", "loaded_at", "status", "files.loaded", "rows.loaded", "rows.rejected", "error")

    loaded_at: datetime
    job: str
    loaded_files: list[str]
    refused_files: list[str]
    columns: list[ColumnChange]
    replay: bool
    replaced: bool


class History(list[PastLoad]):
    """A target's loads, oldest first."""

    def __init__(self, data: list[dict[str, Any]], text: str = "", picture: str = "") -> None:
        super().__init__(map(PastLoad, data))

    def _repr_html_(self) -> str:
        """The latest come first."""
        return _html.block(table_of(self[::-1]) if self else _html.line("No loads"))


class CopiedTable(Report):
    """What a copy did with one table."""

    _SHOWN = ("table", "status", "rows.loaded", "rows.rejected", "changes.updated", "changes.removed", "error")

    table: str
    target: str


class FollowedLog(Record):
    """How far a database's log has been read."""

    position: str
    slot: str | None
    held_bytes: int


class CopyReport(_Outcome):
    """What a copy did. Under `stop_changes`, it has only a `status` and the `slot`."""

    _SHOWN = ("status",)

    status: Status | Literal["stopped"]
    tables: list[CopiedTable]
    log: FollowedLog | None
    slot: str | None


class VerifiedTable(Record):
    """How one table differs from its copy."""

    table: str
    rows: int
    missing: int
    extra: int
    different: int
    keys: list[dict[str, Any]]
    only_in: Literal["source", "target"] | None
    refusal: str | None


class VerifyReport(_Outcome):
    """Whether a copy has its database's values."""

    _SHOWN = ("status",)

    status: Literal["same", "different", "failed"]
    tables: list[VerifiedTable]


class FeedReport(_Outcome):
    """What one feed's run did. That of a copy has `tables`, and none of a load's counts."""

    _SHOWN = ("status", "load_id", "error")

    status: Status | Literal["skipped"]
    dataset: str | None
    contract_version: int | None
    owner: str | None
    load_id: int | None
    bytes: int | None
    files: FileCounts | None
    rows: RowCounts | None
    changes: Changes | None
    drift: list[Drift]
    sources: list[SourceReport]
    statements: list[str]
    tables: list[CopiedTable]
    log: FollowedLog | None


class RunReport(_Outcome):
    """What a run of the feeds did."""

    _SHOWN = ("status",)

    status: Status | Literal["skipped"]
    feeds: dict[str, FeedReport]


class FeedStatus(Record):
    """How one feed stands."""

    _SHOWN = ("status", "last_rows_at", "rows", "rejected", "lateness", "error")

    status: Literal["ok", "late", "refused", "failed", "new"]
    target: str
    last_rows_at: datetime | None
    rows: int
    rejected: int
    due_at: datetime | None
    drift: list[Drift]
    lateness: str | None
    error: str | None
    error_code: str | None


class StatusReport(Record):
    """How each feed stands."""

    feeds: dict[str, FeedStatus]


class InitReport(Record):
    """The feeds that were drafted, and the files that were written."""

    _SHOWN = ("feeds", "files")

    feeds: list[str]
    files: list[str]
    warnings: list[str]


class RemovedFile(Record):
    """A file that a vacuum removed, or would remove."""

    path: str
    bytes: int
    kind: str


class VacuumedTable(Record):
    """What a vacuum did with one table."""

    table: str
    removed: list[RemovedFile]
    running_loads: int
    error: str | None
    error_code: str | None


class VacuumReport(Record):
    """What a vacuum removed, or would remove."""

    _SHOWN = ("dry_run", "files", "bytes")

    dry_run: bool
    files: int
    bytes: int
    tables: list[VacuumedTable]


class Column(Record):
    """A column, with its type as a contract spells it."""

    _SHOWN = ("name", "type", "original_name", "nullable")

    name: str
    original_name: str
    type: str
    nullable: bool
    key: bool
    length: int | None
    precision: int | None
    scale: int | None
    pattern: str | None
    default: str | None
    comment: str | None
    db_name: str | None
    db_type: str | None
    talend_type: str | None


class Setting(Record):
    """One choice about how files are read."""

    name: str
    value: str
    declared: bool


class Layout(Record):
    """Files that have the same header and are read the same way."""

    _SHOWN = ("first_file", "files", "headers")

    first_file: str
    files: int
    headers: list[str]
    settings: list[Setting]


class Schema(Record):
    """A source's columns, and how its files changed. A notebook draws it."""

    name: str | None
    columns: list[Column]
    files: int
    rows: int | None
    layouts: list[Layout]
    sections: list[Schema]
    drift: list[Drift]
    story: dict[str, Any]
    statements: list[str]
    warnings: list[str]
    warning_codes: list[str]


class ContractText(Record):
    """A contract that has been drafted, edited or converted."""

    text: str
    changes: list[str]
    written: bool
    warnings: list[str]
    warning_codes: list[str]

    def _repr_html_(self) -> str:
        return _html.block(f"<pre>{_html.line(repr(self))}</pre>")


class LintedContract(Record):
    """What is wrong or unwise in one contract."""

    file: str
    warnings: list[str]
    error: str | None
    error_code: str | None


class LintReport(Record):
    """Whether contracts are valid."""

    _SHOWN = ("status",)

    status: Literal["passed", "failed"]
    contracts: list[LintedContract]


class Difference(Record):
    """One change between two contracts."""

    breaking: bool
    column: str | None
    message: str
    line: int | None


class ContractDiff(Record):
    """How two contracts differ."""

    _SHOWN = ("status",)

    status: Literal["passed", "refused"]
    changes: list[Difference]
