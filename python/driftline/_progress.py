"""A line that shows how far long work has got, in a notebook or on a terminal, and then goes."""

import sys
import threading
import time
from typing import Any

# Work that is over sooner shows nothing.
DELAY_SECONDS = 0.5
SECONDS_BETWEEN_DRAWINGS = 0.2


def _is_in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return hasattr(ipython and ipython.get_ipython(), "kernel")


class Progress:
    def __init__(self, is_quiet: bool) -> None:
        self._started = time.monotonic()
        self._due = self._started + DELAY_SECONDS
        self._in_notebook = _is_in_notebook()
        is_watched = self._in_notebook or bool(sys.stderr and sys.stderr.isatty())
        # Several threads would draw over each other.
        self._is_wanted = is_watched and not is_quiet and threading.current_thread() is threading.main_thread()
        self._output: Any = None
        self._width = 0

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._output or self._width:
            self._draw("", "")

    def show_pass(self, progress: tuple[str, int, int] | None) -> None:
        name, done, total = progress or ("working", 0, 0)
        if name == "copying":
            self._show(f"{done:,} of {total:,} tables", done / max(total, 1))
        elif done < total:
            self._show(f"{name} {done / 1e6:,.0f} of {total / 1e6:,.0f} MB", done / total)
        else:
            self._show("working", None)

    def show_rows(self, rows: int) -> None:
        self._show(f"{rows:,} rows" if rows else "working", None)

    def _show(self, words: str, share: float | None) -> None:
        now = time.monotonic()
        if self._is_wanted and now >= self._due:
            self._due = now + SECONDS_BETWEEN_DRAWINGS
            text = f"{words}, {now - self._started:.0f} s"
            bar = "<progress></progress>" if share is None else f'<progress value="{share:.3f}"></progress>'
            self._draw(text, f"{bar} {text}")

    def _draw(self, text: str, html: str) -> None:
        if not self._in_notebook:
            sys.stderr.write(f"\r{text:{self._width}}\r")
            sys.stderr.flush()
            self._width = len(text)
        elif self._output:
            self._output.update({"text/plain": text, "text/html": html}, raw=True)
        else:
            display = sys.modules["IPython.display"].display
            self._output = display({"text/plain": text, "text/html": html}, raw=True, display_id=True)
