"""Tables for a notebook. All text in them is escaped."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple

MOST_ROWS = 20
MOST_COLUMNS = 50
MOST_CHARACTERS = 200
QUIET = "opacity:.6;font-weight:normal"


class Heading(NamedTuple):
    name: str
    note: str = ""
    is_number: bool = False


def _cell(value: object) -> str:
    if value is None:
        return f'<i style="{QUIET}">null</i>'
    text = f"{value:,}" if type(value) is int else str(value)
    return escape(text if len(text) <= MOST_CHARACTERS else text[:MOST_CHARACTERS] + "…")


def table(headings: Sequence[Heading], rows: Iterable[Sequence[object]]) -> str:
    shown = headings[:MOST_COLUMNS]
    styles = [f"text-align:{'right' if heading.is_number else 'left'};white-space:pre-wrap" for heading in shown]
    head = "".join(
        f'<th style="{style}">{_cell(name)}'
        + (f'<br><span style="{QUIET}">{_cell(note)}</span>' * bool(note))
        + "</th>"
        for style, (name, note, _) in zip(styles, shown, strict=True)
    )
    body = "".join(
        "<tr>"
        + "".join(f'<td style="{style}">{_cell(value)}</td>' for style, value in zip(styles, row, strict=False))
        + "</tr>"
        for row in rows
    )
    more = line(f"{MOST_COLUMNS} of {len(headings):,} columns shown") if len(headings) > MOST_COLUMNS else ""
    return f'<table style="margin:.5em 0"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{more}'


def line(text: str) -> str:
    return f'<div style="white-space:pre-wrap">{escape(text)}</div>'


def block(*parts: str) -> str:
    """The classes keep a notebook from taking what is between two `$` for mathematics."""
    return f'<div class="tex2jax_ignore mathjax_ignore" style="overflow-x:auto">{"".join(parts)}</div>'
