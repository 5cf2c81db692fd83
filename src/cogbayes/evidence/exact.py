"""The evidence without Monte Carlo: sums, and integrals over a few parameters."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from cogbayes._types import Array
from cogbayes.diagnostics import UnreliableEstimateError
from cogbayes.evidence.laplace import find_peak
from cogbayes.evidence.results import Evidence, fingerprint
from cogbayes.evidence.target import Bounds, LogDensity, Target

# Intervals per axis, by number of parameters. The first grid is already fine, so that
# a second peak cannot hide between its points.
_GRIDS = {1: (2**13, 2**16, 2**19), 2: (2**8, 2**9, 2**10, 2**11), 3: (80, 160)}
_REACH = 12  # the grid ends sinh(12) = 81,000 widths from the mode
_TOLERANCE = 1e-4
_MAX_ERROR = 0.02


def exact_sum(
    log_likelihood: ArrayLike, prior: ArrayLike | None = None, *, data: ArrayLike | None = None
) -> Evidence:
    r"""Return the evidence when the parameter has a finite set of values.

    .. math:: p(y) = \sum_i p(y \mid \theta_i) \, p(\theta_i)

    Parameters
    ----------
    log_likelihood
        The log-likelihood of all the data at each value of the parameter.
    prior
        The prior probability of each value. The default is equal shares.
    data
        The observations. If given, comparisons with other data are refused.

    Examples
    --------
    >>> from scipy import stats
    >>> round(exact_sum(stats.binom.logpmf(7, 10, [0.1, 0.5, 0.9])).value, 6)
    0.058197
    """
    terms = np.ravel(np.asarray(log_likelihood, dtype=float))
    if terms.size == 0 or not (terms < np.inf).all():
        raise ValueError("log_likelihood needs one number or more, and none may be nan or +inf.")
    log = float(special.logsumexp(terms + log_probabilities(prior, terms.size)))
    if log == -np.inf:
        raise ValueError("The data are impossible under this model: its evidence is zero.")
    return Evidence(log, 0.0, "exact sum", data_id=fingerprint(data))


def log_probabilities(prior: ArrayLike | None, count: int) -> Array:
    """Check ``count`` prior probabilities and return their logs."""
    shares = np.full(count, 1 / count) if prior is None else np.ravel(np.asarray(prior, float))
    if shares.size != count:
        raise ValueError(f"Expected {count} prior probabilities, not {shares.size}.")
    if (shares < 0).any() or not np.isclose(shares.sum(), 1, rtol=0, atol=1e-6):
        raise ValueError(
            f"Prior probabilities must be zero or more and sum to 1. These sum to "
            f"{shares.sum():.6g}, and the smallest is {shares.min():.6g}."
        )
    with np.errstate(divide="ignore"):
        return np.log(shares)


def quadrature(
    log_density: LogDensity,
    bounds: Bounds,
    *,
    start: ArrayLike | None = None,
    data: ArrayLike | None = None,
) -> Evidence:
    """Integrate over one, two or three parameters on a grid.

    The grid is densest at the posterior's peak and spreads out exponentially, so it
    suits narrow peaks and heavy tails alike. It is refined until the result settles.

    Parameters
    ----------
    log_density
        Log-likelihood plus log prior, for an array shaped ``(points, parameters)``.
    bounds
        A ``(lower, upper)`` pair for each parameter, with ``None`` for no bound.
    start
        A plausible value of the parameters, from which to look for the peak.
    data
        The observations. If given, comparisons with other data are refused.

    Examples
    --------
    >>> from scipy import stats
    >>> quadrature(lambda p: stats.binom.logpmf(7, 10, p), [(0, 1)])
    Log evidence -2.397895 (quadrature)
    """
    target = Target(log_density, bounds)
    if target.dimensions not in _GRIDS:
        raise ValueError(
            f"Quadrature takes at most {max(_GRIDS)} parameters, not {target.dimensions}. "
            "Use importance_sampling or bridge_sampling."
        )
    mode, factor = find_peak(target, start)
    for intervals in _GRIDS[target.dimensions]:
        log, error = _trapezoid(target, mode, factor, intervals)
        if error < _TOLERANCE:
            break
    if not error < _MAX_ERROR:
        raise UnreliableEstimateError(
            f"The integral did not settle: its log is uncertain by {error:.2g}. Check that "
            "the priors are proper, and state every edge of their support in bounds."
        )
    diagnostics = {"evaluations": target.evaluations}
    return Evidence(log, error, "quadrature", (), diagnostics, fingerprint(data))


def _trapezoid(target: Target, mode: Array, factor: Array, intervals: int) -> tuple[float, float]:
    """Integrate over t, where the point is ``mode + factor @ sinh(t)``."""
    t, spacing = np.linspace(-_REACH, _REACH, intervals + 1, retstep=True)
    shape = (t.size,) * mode.size
    terms = np.empty(np.prod(shape))
    for first in range(0, terms.size, 2**16):
        cells = np.arange(first, min(first + 2**16, terms.size))
        nodes = t[np.column_stack(np.unravel_index(cells, shape))]
        log_volumes = np.log(spacing * np.cosh(nodes) * np.diag(factor)).sum(axis=1)
        terms[cells] = target(mode + np.sinh(nodes) @ factor.T) + log_volumes
    log = float(special.logsumexp(terms))
    shares = np.exp(terms - log).reshape(shape)

    # Two things can go wrong: the grid is too coarse, which shows when every other
    # point is dropped along an axis, or mass lies beyond it, which shows at its edges.
    error = 0.0
    for axis in range(mode.size):
        margin = np.moveaxis(shares, axis, 0).reshape(t.size, -1).sum(axis=1)
        error += abs(margin[0::2].sum() - margin[1::2].sum())
        error += (margin[0] + margin[-1]) / spacing
    return log, float(error)
