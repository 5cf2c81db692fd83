"""PyMC models whose evidence is known, because their random effects integrate out."""

import numpy as np
import pymc as pm
from scipy import stats

from cogbayes import datasets, evidence

# Rubin's (1981) eight coaching experiments: estimated effects and their standard errors.
EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])

DAYS = np.arange(10.0)
TIMES = datasets.sleepstudy()["Reaction"].to_numpy().reshape(18, 10)


def eight_schools(centred: bool = False) -> pm.Model:
    """Build the model with 10 parameters. Its centred form is a funnel that NUTS fails on."""
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5)
        if centred:
            theta = pm.Normal("theta", mu, tau, shape=8)
        else:
            theta = mu + tau * pm.Normal("z", shape=8)
        pm.Normal("y", theta, ERRORS, observed=EFFECTS)
    return model


def eight_schools_truth() -> float:
    """Integrate over mu and tau on a grid."""

    def log_density(theta: np.ndarray) -> np.ndarray:
        mu, tau = theta[:, :1], theta[:, 1:]
        prior = stats.norm.logpdf(mu, 0, 5) + stats.halfcauchy.logpdf(tau, 0, 5)
        return prior[:, 0] + stats.norm.logpdf(EFFECTS, mu, np.hypot(ERRORS, tau)).sum(axis=1)

    return evidence.quadrature(log_density, [(None, None), (0, None)]).log


def sleep() -> pm.Model:
    """Build a model of the sleep data with a line for each person: 41 parameters."""
    with pm.Model() as model:
        mean = pm.Normal("mean", [300, 0], [100, 20])
        sd = pm.HalfNormal("sd", 50, shape=3)
        lines = mean + sd[:2] * pm.Normal("z", shape=(18, 2))
        pm.Normal("y", lines[:, :1] + lines[:, 1:] * DAYS, sd[2], observed=TIMES)
    return model


def sleep_truth() -> float:
    """Integrate over the three standard deviations on a grid."""
    # Each person's data reduce to a fitted line and its residuals, and the lines reduce
    # to their mean and their scatter about it.
    design = np.column_stack([np.ones(10), DAYS])
    lines, residuals = np.linalg.lstsq(design, TIMES.T)[:2]
    offset, scatter = lines.mean(axis=1) - [300, 0], 17 * np.cov(lines)
    gram = design.T @ design

    def log_normal(covariance: np.ndarray, squares: np.ndarray, count: int) -> np.ndarray:
        quadratic = np.einsum("nij,ij->n", np.linalg.inv(covariance), squares)
        return -0.5 * (count * np.linalg.slogdet(2 * np.pi * covariance)[1] + quadratic)

    def log_density(sd: np.ndarray) -> np.ndarray:
        variance = sd.clip(1e-3, 1e4) ** 2  # the density is nil beyond, and this keeps it finite
        line = variance[:, :2, None] * np.eye(2) + variance[:, 2, None, None] * np.linalg.inv(gram)
        return (
            stats.halfnorm.logpdf(sd, 0, 50).sum(axis=1)
            - 0.5 * (18 * 8 * np.log(2 * np.pi * variance[:, 2]) + residuals.sum() / variance[:, 2])
            - 9 * np.linalg.slogdet(gram)[1]
            + log_normal(line, scatter, 17)
            + log_normal(line + 18 * np.diag([100**2, 20**2]), 18 * np.outer(offset, offset), 1)
        )

    return evidence.quadrature(log_density, [(0, None)] * 3).log
