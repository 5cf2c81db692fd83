"""The Savage–Dickey density ratio."""

import numpy as np
from numpy.typing import ArrayLike

from cogbayes._types import Array
from cogbayes.diagnostics import UnreliableEstimateError, mean_ess, require_convergence
from cogbayes.evidence.results import BayesFactor

_MIN_NEARBY = 50


def savage_dickey(draws: ArrayLike, prior: str, null: float = 0.0) -> BayesFactor:
    r"""Test whether one parameter equals a given value, from the larger model's draws.

    .. math:: \mathrm{BF}_{10} = \frac{p(\delta = \delta_0)}{p(\delta = \delta_0 \mid y)}

    The ratio is a Bayes factor on two conditions, which the draws cannot reveal. The
    null model must be the larger one with :math:`\delta` fixed at :math:`\delta_0`. And
    its prior on the other parameters must be the larger model's, given that value, as it
    is when their priors are the same in both models and independent of :math:`\delta`.

    Parameters
    ----------
    draws
        Posterior draws of the tested parameter, shaped ``(chains, draws)`` or ``(draws,)``.
    prior
        Its prior, such as ``"normal(0, 5)"``; see :func:`cogbayes.priors.parse`.
    null
        The value tested, which must lie inside the prior's support.

    Raises
    ------
    UnreliableEstimateError
        If too few draws lie on either side of the null value, as happens whenever the
        evidence against it is strong. Compare two marginal likelihoods instead.

    Examples
    --------
    >>> draws = np.random.default_rng(1).beta(8, 4, size=40_000)
    >>> round(savage_dickey(draws, "beta(1, 1)", null=0.5).value, 1)
    0.8
    """
    from cogbayes import priors

    chains = np.atleast_2d(np.asarray(draws, dtype=float))
    if chains.ndim > 2:
        raise ValueError(f"Pass one parameter's draws as (chains, draws), not {chains.shape}.")
    distribution = priors.parse(prior)
    lower, upper = distribution.support()
    if not lower < null < upper:
        raise ValueError(
            f"The null value {null} must lie strictly inside the support of {prior}. "
            "For a null on the boundary, compare two marginal likelihoods."
        )
    log_prior = distribution.logpdf(chains)
    if not np.isfinite(log_prior).all():
        raise ValueError(f"Some draws are missing, or are impossible under {prior}.")
    require_convergence(chains[:, :, None], ["the parameter"])

    spread = np.subtract(*np.quantile(chains, [0.84, 0.16])) / 2
    bandwidth = min(spread * chains.size ** (-1 / 9), (null - lower) / 4, (upper - null) / 4)
    offsets = (chains - null) / bandwidth
    nearby = min(((offsets * side > 0) & (offsets * side < 4)).sum() for side in (-1, 1))
    nearby *= min(1, mean_ess(chains) / chains.size)
    if nearby < _MIN_NEARBY:
        raise UnreliableEstimateError(
            f"Only {nearby:.0f} effective draws lie just to one side of {null} (at least "
            f"{_MIN_NEARBY} needed), so the posterior density there would be a guess. Draw "
            "more, or use marginal_likelihood on both models."
        )

    # Smoothing biases a density estimate. Halving the bandwidth shows by how much.
    log, error = _log_density_at_zero(offsets, log_prior, 1.0)
    rough, _ = _log_density_at_zero(offsets, log_prior, 0.5)
    return BayesFactor(
        log=float(np.log(bandwidth) - log),
        error=float(np.hypot(error, (log - rough) / 2)),
        names=("a free parameter", f"the value {null:g}"),
        priors=((prior,), ()),
    )


def _log_density_at_zero(x: Array, log_prior: Array, bandwidth: float) -> tuple[float, float]:
    """Estimate log(posterior / prior) at zero, with its Monte Carlo error.

    This is Loader's (1996) local likelihood estimate with a normal kernel: a parabola is
    fitted to the log density near zero. It is exact for a normal shape, even in the
    tails, where a plain kernel estimate is too high.
    """
    weights = np.exp(-0.5 * (x / bandwidth) ** 2 - log_prior)
    mean = np.average(x, weights=weights)
    variance = np.average((x - mean) ** 2, weights=weights)
    log = np.log(weights.mean()) - 0.5 * np.log(2 * np.pi * variance) - mean**2 / (2 * variance)

    # The delta method: each draw's first-order effect on the line above.
    z, z0 = (x - mean) / np.sqrt(variance), -mean / np.sqrt(variance)
    influence = weights / weights.mean() * (1 + z * z0 + (z**2 - 1) * (z0**2 - 1) / 2)
    return float(log), float(influence.std() / np.sqrt(mean_ess(influence)))
