"""Warp-III bridge sampling (Meng and Wong 1996; Meng and Schilling 2002)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

from cogbayes._types import Array, Seed
from cogbayes.diagnostics import UnreliableEstimateError, mean_ess, require_convergence
from cogbayes.evidence.proposal import Proposal
from cogbayes.evidence.results import Evidence, fingerprint
from cogbayes.evidence.target import Bounds, LogDensity, Target

_MAX_ERROR = 0.2  # beyond this, too few draws carry the estimate to tell its error
_MAX_MISMATCH = 5  # in standard errors
_ROUNDS = (1, 1, 2, 4)  # proposal draws added in each round, per posterior draw


def bridge_sampling(
    log_density: LogDensity,
    draws: ArrayLike,
    bounds: Bounds | None = None,
    *,
    target_error: float = 0.01,
    names: Sequence[str] | None = None,
    data: ArrayLike | None = None,
    seed: Seed = None,
) -> Evidence:
    r"""Estimate the evidence from posterior draws.

    For the unnormalised posterior :math:`q`, a proposal :math:`g` and a bridge
    function :math:`h`,

    .. math:: p(y) = \frac{E_g[q(\theta) h(\theta)]}{E_\text{posterior}[g(\theta) h(\theta)]}.

    The optimal :math:`h` is used, and :math:`q` is averaged with its mirror image to
    remove its skew (Warp-III). The error allows for autocorrelation in the chains. It
    cannot allow for a region, such as a distant mode, that no chain ever entered.

    Parameters
    ----------
    log_density
        Log-likelihood plus log prior, for an array shaped ``(points, parameters)``.
    draws
        Posterior draws after warm-up, shaped ``(chains, draws, parameters)``. One chain
        may be ``(draws, parameters)``, or ``(draws,)`` for a single parameter.
    bounds
        A ``(lower, upper)`` pair for each parameter, with ``None`` for no bound.
    target_error
        Proposal draws are added until the error is this small, or until there are
        eight for each posterior draw.
    names
        The parameters' names, for messages.
    data
        The observations. If given, comparisons with other data are refused.
    seed
        An integer or a NumPy generator.

    Raises
    ------
    UnreliableEstimateError
        If the chains have not converged, do not come from this density, or hardly
        overlap with the proposal.

    Examples
    --------
    >>> from scipy import stats
    >>> draws = stats.beta(8, 4).rvs(4000, random_state=1)
    >>> result = bridge_sampling(lambda p: stats.binom.logpmf(7, 10, p), draws, [(0, 1)], seed=1)
    >>> round(1 / result.value)
    11
    """
    chains = _as_chains(draws)
    dimensions = chains.shape[2]
    target = Target(log_density, [(None, None)] * dimensions if bounds is None else bounds)
    names = names or [f"parameter {i}" for i in range(dimensions)]
    if not dimensions == target.dimensions == len(names):
        raise ValueError(
            f"The draws, shaped {chains.shape} as (chains, draws, parameters), do not "
            f"match the {target.dimensions} bounds and {len(names)} names."
        )
    chains = target.unconstrain(chains)
    require_convergence(chains, names)
    rng = np.random.default_rng(seed)

    # Each third of the chains is judged against a proposal fitted to the third before
    # it. So every draw is used, none meets its own proposal, and no two thirds judge
    # each other, which would correlate their errors.
    thirds = np.array_split(chains, 3, axis=1)
    proposals = [Proposal.fit(thirds[i - 1].reshape(-1, dimensions)) for i in range(3)]
    at_draws = [_ratios_at_draws(target, *pair) for pair in zip(proposals, thirds, strict=True)]
    effective_draws = float(mean_ess(_centre(at_draws)))

    at_proposals = [np.empty((1, 0))] * 3
    for multiple in _ROUNDS:
        for i, proposal in enumerate(proposals):
            for _ in range(multiple):
                points, log_proposal = proposal.draw(at_draws[i].size, rng)
                ratios = _warp(target, proposal, points, target(points)) - log_proposal
                at_proposals[i] = np.hstack([at_proposals[i], ratios[None]])
        bridge = _solve(at_draws, at_proposals, effective_draws)
        if bridge.error <= target_error:
            break

    _require_sound(bridge)
    diagnostics = {
        "draws": chains[:, :, 0].size,
        "effective_draws": effective_draws,
        "evaluations": target.evaluations,
    }
    return Evidence(bridge.log, bridge.error, "bridge sampling", (), diagnostics, fingerprint(data))


@dataclass(frozen=True)
class _Bridge:
    log: float
    error: float
    mismatch: float


def _as_chains(draws: ArrayLike) -> Array:
    chains = np.asarray(draws, dtype=float)
    if chains.size == 0 or not 1 <= chains.ndim <= 3:
        raise ValueError(f"draws must be shaped (chains, draws, parameters), not {chains.shape}.")
    return chains if chains.ndim == 3 else chains.reshape(1, len(chains), -1)


def _warp(target: Target, proposal: Proposal, points: Array, log_target: Array) -> Array:
    """Average the target with its reflection in the proposal's centre."""
    return np.logaddexp(log_target, target(2 * proposal.centre - points)) - np.log(2)


def _ratios_at_draws(target: Target, proposal: Proposal, chains: Array) -> Array:
    """Return log(warped target / proposal), shaped (chains, draws)."""
    points = chains.reshape(-1, chains.shape[2])
    log_target = target(points)
    if impossible := np.isinf(log_target).sum():
        raise ValueError(
            f"The log-density is -inf or nan at {impossible} of {len(points)} posterior "
            "draws checked. Look for missing values in the data, and check that the "
            "draws come from this model, with the parameters in the same order."
        )
    ratios = _warp(target, proposal, points, log_target) - proposal.log_density(points)
    return ratios.reshape(chains.shape[:2])


def _solve(at_draws: list[Array], at_proposals: list[Array], effective_draws: float) -> _Bridge:
    """Find the evidence at which the two sides of the bridge balance.

    Given its log ratio, a point came from the posterior rather than the proposal with
    probability w = expit(ratio - threshold). Meng and Wong's iteration converges to
    where the proposal's sum of w equals the posterior's (effective) sum of 1 - w. That
    equation is monotone, so a root finder solves it even where iterating would stall.
    """
    posterior, proposal = np.hstack(at_draws).ravel(), np.hstack(at_proposals).ravel()
    log_odds = np.log(effective_draws / proposal.size)

    def imbalance(threshold: float) -> float:
        left = special.expit(proposal - threshold).sum()
        return float(left - effective_draws * special.expit(threshold - posterior).mean())

    if np.isinf(proposal).all():
        return _Bridge(np.nan, np.inf, 0)
    finite = np.concatenate([posterior, proposal[np.isfinite(proposal)]])
    low, high = min(posterior.min(), proposal.max()) - 50, finite.max() + 50
    threshold = optimize.brentq(imbalance, low, high, xtol=1e-9, maxiter=500)

    sides = [
        [special.expit(threshold - ratios) for ratios in at_draws],
        [special.expit(ratios - threshold) for ratios in at_proposals],
    ]
    means = [np.hstack(side).mean() for side in sides]
    if min(means) < 1e-100:
        return _Bridge(np.nan, np.inf, 0)
    relative = [[terms / mean for terms in side] for side, mean in zip(sides, means, strict=True)]

    # If the draws really follow the target, both sides describe the same overlap, so
    # they must also agree on the average of w within it.
    w = [[1 - terms for terms in sides[0]], sides[1]]
    averages, influences = [], []
    for weights, values in zip(relative, w, strict=True):
        averages.append((np.hstack(weights) * np.hstack(values)).mean())
        influences.append([a * (b - averages[-1]) for a, b in zip(weights, values, strict=True)])
    mismatch = abs(averages[0] - averages[1]) / (_standard_error(*influences) + 1e-9)
    return _Bridge(float(threshold + log_odds), _standard_error(*relative), float(mismatch))


def _centre(thirds: list[Array]) -> Array:
    return np.hstack([third - third.mean() for third in thirds])


def _standard_error(on_chains: list[Array], independent: list[Array]) -> float:
    """Return the error of the difference between two means."""
    chains, others = _centre(on_chains), _centre(independent)
    effective = np.fmax(mean_ess(chains), 1)  # it is undefined for a constant
    return float(np.sqrt(chains.var() / effective + others.var() / others.size))


def _require_sound(bridge: _Bridge) -> None:
    if not bridge.error <= _MAX_ERROR:
        raise UnreliableEstimateError(
            "The posterior and the proposal hardly overlap: the error would be "
            f"{bridge.error:.2g} or more (limit {_MAX_ERROR}). Check that the draws come "
            "from this model. Then draw ten times as many, or reparameterise so that the "
            "posterior is closer to normal, as with non-centred random effects."
        )
    if not bridge.mismatch <= _MAX_MISMATCH:
        raise UnreliableEstimateError(
            "The draws do not follow this model's posterior: the two sides of the bridge "
            f"disagree by {bridge.mismatch:.3g} standard errors (limit {_MAX_MISMATCH}). "
            "Check that they were sampled with the same priors and data, and that the "
            "parameters are in the same order."
        )
