"""Takes other libraries' frames in, with care for what their Arrow form would lose."""

import sys
from collections import deque
from typing import Any

from driftline import _native
from driftline._errors import Error, WrongCall

IN_MEMORY = {"polars": ["DataFrame"], "pandas": ["DataFrame"], "pyarrow": ["Table", "RecordBatch"]}

# A reader that has been used up looks like one that has no rows. It is small by then, and may allow no weak reference.
_used_up: deque[object] = deque(maxlen=64)


def is_instance(value: object, library: str, name: str) -> bool:
    """Without importing the library."""
    return isinstance(value, getattr(sys.modules.get(library), name, ()))


def read_frame(name: str, frame: Any, outlives_call: bool) -> _native.Frame:
    if is_instance(frame, "pyarrow", "RecordBatchReader") or hasattr(frame, "__next__"):
        if any(frame is reader for reader in tuple(_used_up)):
            raise WrongCall(f"{name}: this reader has been read already", hint="make it anew, or give its read_all()")
        _used_up.append(frame)
    if is_instance(frame, "polars", "DataFrame"):
        _refuse_objects(name, frame)
    is_in_memory = any(is_instance(frame, library, kind) for library, kinds in IN_MEMORY.items() for kind in kinds)
    try:
        plain = _plain_pandas(frame, outlives_call) if is_instance(frame, "pandas", "DataFrame") else frame
        stream = plain.__arrow_c_stream__()
    except (TypeError, ValueError, NotImplementedError, OverflowError) as error:
        raise WrongCall(f"{name}: {error}", hint="give each column one type, and a name of its own") from error
    try:
        return _native.Frame(name, stream, is_in_memory)
    except Error as error:
        # Only its text gets through Arrow's interface.
        if error.message.rstrip().endswith("\nKeyboardInterrupt"):
            raise KeyboardInterrupt from None
        raise


def _refuse_objects(name: str, frame: Any) -> None:
    """Polars would give their addresses in memory."""
    for column, kind in frame.schema.items():
        if kind.is_object():
            raise WrongCall(f"{name}: the column `{column}` holds Python objects", hint="convert them, as with str()")


def _plain_pandas(frame: Any, outlives_call: bool) -> Any:
    """With its index as columns, unless that only numbers the rows or repeats a column."""
    # NumPy's memory is shared, and the caller may go on to change it under a result.
    frame = frame.copy(deep=outlives_call)
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        only_numbers_rows = name is None and frame.index.nlevels == 1 and (values.dtype.kind in "iu" or values.empty)
        if not only_numbers_rows and not (
            name in frame.columns and values.equals(sys.modules["pandas"].Index(frame[name]))
        ):
            usual_name = "index" if frame.index.nlevels == 1 else f"level_{level}"
            frame.insert(len(frame.columns), usual_name if name is None else str(name), values)
    frame.index = range(len(frame))
    # Categories of periods would lose their frequency.
    periods = {
        name: kind.categories.dtype
        for name, kind in frame.dtypes.items()
        if is_instance(getattr(kind, "categories", None), "pandas", "PeriodIndex")
    }
    return frame.astype(periods) if periods else frame
