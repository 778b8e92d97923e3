"""What is known while one query is written."""

from dataclasses import dataclass, field
from random import Random

from .values import NESTED, TYPES

COMMON_KINDS = ["int", "int", "int", "int", "text", "text", "dec", "float", "date", "bool"]


@dataclass(frozen=True)
class Column:
    sql: str
    kind: str
    # Only a table's column means the same within a subquery.
    is_plain: bool = True


@dataclass(frozen=True)
class Scope:
    own: list[Column]
    outer: list[Column]
    # How many levels of subqueries may still lie within.
    depth: int
    # Columns that tell all rows apart, if any are known to.
    identity: list[Column] | None = None

    def for_subquery(self) -> "Scope":
        return Scope([], [column for column in self.own + self.outer if column.is_plain], self.depth - 1)


@dataclass
class Draft:
    chance: Random
    # It keeps to what PostgreSQL has too.
    is_portable: bool
    # The next table is the large one.
    wants_large: bool = False
    # The kinds of the columns of each `WITH`.
    ctes: dict[str, list[str]] = field(default_factory=dict)
    aliases: int = 0

    def odds(self, share: float) -> bool:
        return self.chance.random() < share

    def duckdb_odds(self, share: float) -> bool:
        return not self.is_portable and self.odds(share)

    def pick(self, *choices: str) -> str:
        return self.chance.choice(choices)

    def alias(self) -> str:
        self.aliases += 1
        return f"a{self.aliases}"

    def kind(self) -> str:
        kind = self.chance.choice(COMMON_KINDS if self.odds(0.55) else list(TYPES))
        return self.kind() if self.is_portable and kind in NESTED else kind

    def kinds(self, most: int) -> list[str]:
        return [self.kind() for _ in range(self.chance.randint(1, most))]

    def direction(self) -> str:
        """PostgreSQL has nulls first in a descending order."""
        direction = self.pick("", "", " desc", " nulls first", " desc nulls first", " desc nulls last")
        return " desc nulls last" if self.is_portable and direction == " desc" else direction
