"""Priors written as papers write them, such as ``"normal(0, 5)"``."""

import math
import re
from collections.abc import Callable
from typing import Any

from scipy import stats

# For each family: its parameters, and how they map onto SciPy's.
_FAMILIES: dict[str, tuple[tuple[str, ...], Callable[..., Any]]] = {
    "normal": (("mean", "sd"), stats.norm),
    "student_t": (("df", "location", "scale"), stats.t),
    "cauchy": (("location", "scale"), stats.cauchy),
    "uniform": (("lower", "upper"), lambda low, high: stats.uniform(low, high - low)),
    "beta": (("a", "b"), stats.beta),
    "gamma": (("shape", "rate"), lambda shape, rate: stats.gamma(shape, scale=1 / rate)),
    "exponential": (("rate",), lambda rate: stats.expon(scale=1 / rate)),
}
_MAY_BE_NEGATIVE = {"mean", "location", "lower", "upper"}


def parse(text: str) -> Any:
    """Turn a prior such as ``"normal(0, 5)"`` into a frozen SciPy distribution.

    The families are ``normal(mean, sd)``, ``student_t(df, location, scale)``,
    ``cauchy(location, scale)``, ``uniform(lower, upper)``, ``beta(a, b)``,
    ``gamma(shape, rate)`` and ``exponential(rate)``.

    Examples
    --------
    >>> float(parse("normal(0, 5)").std())
    5.0
    """
    match = re.fullmatch(r"(\w+)\s*\(([^()]*)\)", text.strip().lower().replace("\u2212", "-"))
    if not match or match[1] not in _FAMILIES:
        choices = ", ".join(map(_signature, _FAMILIES))
        raise ValueError(f"Cannot read the prior {text!r}. Write one of: {choices}.")
    names, build = _FAMILIES[match[1]]
    try:
        values = dict(zip(names, map(float, match[2].split(",")), strict=True))
    except ValueError:
        raise ValueError(
            f"Cannot read the numbers in the prior {text!r}. Write "
            f"{_signature(match[1])}, with a point for decimals."
        ) from None
    for name, value in values.items():
        if not math.isfinite(value):
            raise ValueError(f"In the prior {text!r}, {name} must be finite.")
        if value <= 0 and name not in _MAY_BE_NEGATIVE:
            raise ValueError(f"In the prior {text!r}, {name} must be positive.")
    if values.get("lower", 0) >= values.get("upper", 1):
        raise ValueError(f"In the prior {text!r}, lower must be below upper.")
    return build(*values.values())


def _signature(family: str) -> str:
    return f"{family}({', '.join(_FAMILIES[family][0])})"
