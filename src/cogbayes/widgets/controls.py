"""The controls of an explorer. Each is a short, fixed list of values."""

import math
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

_MAX_POSITIONS = 10_000


class Control:
    """A list of values, the text shown for each, and the index of the first one shown."""

    def __init__(self, values: list[Any], texts: list[str], value: Any, label: str | None) -> None:
        if not values or len(set(texts)) < len(texts):
            raise ValueError(f"A control needs one value or more, all different, not {texts}.")
        if value is not None and value not in values:
            raise ValueError(f"The starting value {value!r} is not among {', '.join(texts[:30])}.")
        self.values, self.texts, self.label = values, texts, label
        self.start = 0 if value is None else values.index(value)


class Slider(Control):
    """A slider over evenly spaced numbers, or over a list of them.

    Parameters
    ----------
    start
        The lowest value, or else a list of all the values.
    stop, step
        The highest value and the spacing. The default is ten steps, or steps of one
        between integers.
    value
        The value shown first. The default is the lowest.
    label
        The text beside the slider. The default is the argument's name.

    Examples
    --------
    >>> Slider(0, 0.3, step=0.1).values
    [0.0, 0.1, 0.2, 0.3]
    >>> Slider([1, 10, 100], value=10, label="Prior SD").values
    [1, 10, 100]
    """

    def __init__(
        self,
        start: float | Iterable[float],
        stop: float | None = None,
        step: float | None = None,
        *,
        value: float | None = None,
        label: str | None = None,
    ) -> None:
        values = list(start) if isinstance(start, Iterable) else _spaced(start, stop, step)
        if value is not None:
            value = next((each for each in values if math.isclose(each, value)), value)
        super().__init__(values, [f"{each:,.10g}" for each in values], value, label)


class Choice(Control):
    """A choice of one among a few options.

    Parameters
    ----------
    options
        The values, or a dictionary from the text to show to the value to pass.
    value
        The value chosen first. The default is the first one.
    label
        The text beside the options. The default is the argument's name.
    """

    def __init__(
        self,
        options: Iterable[Any] | Mapping[str, Any],
        *,
        value: Any = None,
        label: str | None = None,
    ) -> None:
        shown = list(options)
        values = list(options.values()) if isinstance(options, Mapping) else shown
        super().__init__(values, [str(each) for each in shown], value, label)


def _spaced(start: float, stop: float | None, step: float | None) -> list[float]:
    if stop is None or not -math.inf < start < stop < math.inf or not (step is None or step > 0):
        raise ValueError(
            "A slider needs start below stop and a positive step, as in Slider(0, 1, 0.1)."
        )
    whole = all(isinstance(each, int | None) for each in (start, stop, step))
    # Decimal arithmetic makes three steps of 0.1 exactly 0.3.
    low, high = Decimal(str(start)), Decimal(str(stop))
    gap = Decimal(str(step)) if step else Decimal(1) if whole else (high - low) / 10
    count = int((high - low) / gap + Decimal("1e-9")) + 1
    if count > _MAX_POSITIONS:
        raise ValueError(
            f"The slider would have {count:,} positions, and the limit is {_MAX_POSITIONS:,}. "
            "Use a larger step."
        )
    return [(int if whole else float)(low + i * gap) for i in range(count)]
