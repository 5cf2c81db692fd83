"""A first guess at where a posterior lies and how wide it is, without any draws."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special, stats

from cogbayes._types import Array
from cogbayes.evidence.target import Target


def find_peak(target: Target, start: ArrayLike | None) -> tuple[Array, Array]:
    """Return the mode, and a Cholesky factor of the covariance that its curvature implies.

    The target is also confined to the wide neighbourhood of that mode.
    """
    point = _starting_point(target, start)
    for _ in range(20):
        # Parameters can differ in scale by many orders, so each climb is made in
        # units of the current widths.
        widths = _widths(target, point)
        point, gain = _climb(target, point, widths)
        if gain < 0.01:
            break
    try:
        shape = np.linalg.cholesky(np.linalg.inv(_curvature(target, point, widths)))
    except np.linalg.LinAlgError:  # the peak is a corner, or lies against a wall
        shape = np.eye(point.size)
    factor = widths[:, None] * shape
    target.confine(point, np.linalg.norm(factor, axis=1))
    return point, factor


def _starting_point(target: Target, start: ArrayLike | None) -> Array:
    if start is None:
        # The same points every time: moderate ones, and extreme ones only as a last resort.
        uniform = stats.qmc.Sobol(target.dimensions, rng=0).random(512)
        scatter = np.vstack([np.zeros(target.dimensions), 3 * special.ndtri(uniform)])
        searches = [scatter, np.sinh(scatter)]
    else:
        theta = np.asarray(start, dtype=float).reshape(1, -1)
        if theta.size != target.dimensions:
            raise ValueError(f"start has {theta.size} values for {target.dimensions} parameters.")
        searches = [target.unconstrain(theta)]
    for candidates in searches:
        if np.isfinite(heights := target(candidates)).any():
            return candidates[heights.argmax()]
    raise ValueError(
        "The log-density is -inf or nan at every starting point tried. Look for "
        "missing values in the data, check the bounds, or pass a possible value as start."
    )


def _widths(target: Target, point: Array) -> Array:
    """Find the step along each axis over which the log-density bends as a normal does in one SD."""
    height = target(point[None])
    low, high = np.full(point.size, -30.0), np.full(point.size, 30.0)
    for _ in range(10):  # bisection on the log of the step
        middle = (low + high) / 2
        steps = np.diag(np.exp(middle))
        drops = (height - target(np.vstack([point + steps, point - steps]))).reshape(2, -1)
        # Beside a wall, one drop is infinite and the other has to stand for both.
        bend = np.where(np.isinf(drops).any(axis=0), 2 * drops.min(axis=0), drops.sum(axis=0))
        too_far = np.abs(bend) > 1 + 1e-6 * np.abs(height)  # stay clear of rounding error
        low, high = np.where(too_far, low, middle), np.where(too_far, middle, high)
    return np.exp(low)


def _climb(target: Target, point: Array, widths: Array) -> tuple[Array, float]:
    step = 1e-4
    offsets = step * np.vstack([np.zeros(point.size), np.eye(point.size), -np.eye(point.size)])
    height = target(point[None])[0]

    def loss_and_gradient(z: Array) -> tuple[float, Array]:
        losses = (height - target(point + (z + offsets) * widths)).clip(max=1e10)
        ahead, behind = losses[1:].reshape(2, -1)
        return losses[0], (ahead - behind) / (2 * step)

    best = optimize.minimize(loss_and_gradient, 0 * point, jac=True, method="L-BFGS-B")
    return point + best.x * widths, -best.fun


@np.errstate(invalid="ignore")
def _curvature(target: Target, point: Array, widths: Array) -> Array:
    """Return minus the second derivatives, in units of the widths."""
    step = 0.05
    steps = np.diag(step * widths)
    rows = []
    for across in steps:
        corners = [point + a * across + b * steps for a, b in [(1, 1), (1, -1), (-1, 1), (-1, -1)]]
        rows.append([-1, 1, 1, -1] @ target(np.vstack(corners)).reshape(4, -1) / (2 * step) ** 2)
    return np.array(rows) if np.isfinite(rows).all() else np.eye(point.size)
