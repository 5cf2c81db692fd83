"""Posteriors whose integral is known and that can be sampled exactly.

Every target is a monotone map of a standard normal vector. Feeding it autocorrelated
normal noise therefore gives a Markov chain with exactly the right distribution.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import signal, special

LOG_EVIDENCE = -1234.5  # each density below is normalised, then scaled by exp of this
LOG_ROOT_2PI = 0.5 * np.log(2 * np.pi)


@dataclass(frozen=True)
class KnownTarget:
    """A normalised density, and the map from normal noise to its draws."""

    bounds: list[tuple[float | None, float | None]]
    normalised: Callable[[np.ndarray], np.ndarray]
    from_normal: Callable[[np.ndarray], np.ndarray]

    def log_density(self, theta: np.ndarray) -> np.ndarray:
        """Return the density whose integral is exp(LOG_EVIDENCE)."""
        return self.normalised(theta) + LOG_EVIDENCE

    def chains(self, seed: int, autocorrelation: float = 0.0, draws: int = 1000) -> np.ndarray:
        """Return four stationary chains."""
        noise = np.random.default_rng(seed).standard_normal((4, draws, len(self.bounds)))
        noise[:, 1:] *= np.sqrt(1 - autocorrelation**2)
        return self.from_normal(signal.lfilter([1], [1, -autocorrelation], noise, axis=1))


def skewed(dimensions: int) -> KnownTarget:
    """Independent exponentials, which stay skewed on the log scale."""
    return KnownTarget(
        [(0, None)] * dimensions, lambda x: -x.sum(axis=1), lambda z: -special.log_ndtr(-z)
    )


def heavy_tailed(dimensions: int) -> KnownTarget:
    """Independent t distributions with two degrees of freedom, so of infinite variance."""

    def quantile(z: np.ndarray) -> np.ndarray:
        below, above = special.ndtr(z), special.ndtr(-z)
        return (below - above) / np.sqrt(2 * below * above)

    return KnownTarget(
        [(None, None)] * dimensions, lambda x: -1.5 * np.log(2 + x**2).sum(axis=1), quantile
    )


def funnel(dimensions: int) -> KnownTarget:
    """Neal's funnel: v ~ normal(0, 3), and the rest are normal with variance exp(v)."""

    def log_density(x: np.ndarray) -> np.ndarray:
        v, rest = x[:, 0], x[:, 1:]
        inner = -0.5 * (rest**2).sum(axis=1) * np.exp(-v) - (dimensions - 1) * v / 2
        return inner - v**2 / 18 - np.log(3) - dimensions * LOG_ROOT_2PI

    def from_normal(z: np.ndarray) -> np.ndarray:
        v = 3 * z[..., :1]
        return np.concatenate([v, z[..., 1:] * np.exp(v / 2)], axis=-1)

    return KnownTarget([(None, None)] * dimensions, log_density, from_normal)


def correlated_normal(dimensions: int) -> KnownTarget:
    """Neighbours correlate at 0.7, and the scales differ tenfold."""
    index = np.arange(dimensions)
    scales = np.logspace(-0.5, 0.5, dimensions)
    factor = scales[:, None] * np.linalg.cholesky(0.7 ** np.abs(index[:, None] - index))
    inverse = np.linalg.inv(factor)
    constant = -np.log(np.diag(factor)).sum() - dimensions * LOG_ROOT_2PI
    return KnownTarget(
        [(None, None)] * dimensions,
        lambda x: constant - 0.5 * (((x - 5) @ inverse.T) ** 2).sum(axis=1),
        lambda z: 5 + z @ factor.T,
    )


TARGETS = {
    "skewed, 10": skewed(10),
    "heavy-tailed, 5": heavy_tailed(5),
    "funnel, 10": funnel(10),
    "correlated normal, 100": correlated_normal(100),
    "skewed, 100": skewed(100),
}
