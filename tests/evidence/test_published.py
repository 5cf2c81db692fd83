"""Published Bayes factors and closed forms, from PyMC models at default settings."""

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats

from cogbayes import evidence


def assert_close(result, log_truth):
    assert result.log == pytest.approx(log_truth, abs=0.05)
    assert result.error < 0.025


def compare(first, second):
    rng = np.random.default_rng(1)
    return evidence.bayes_factor(
        *(evidence.marginal_likelihood(model, seed=rng) for model in (first, second))
    )


def test_seven_of_ten():
    with pm.Model() as model:
        pm.Binomial("k", 10, pm.Uniform("theta"), observed=7)
    result = evidence.marginal_likelihood(model, seed=1)
    assert_close(result, np.log(1 / 11))
    assert "theta ~ Uniform(0, 1)" in repr(result)


def test_200_beta_binomials():
    counts = np.random.default_rng(0).integers(0, 31, size=200)
    with pm.Model() as model:
        pm.Binomial("k", 30, pm.Beta("theta", 2, 3, shape=200), observed=counts)
    truth = stats.betabinom.logpmf(counts, 30, 2, 3).sum()
    assert_close(evidence.marginal_likelihood(model, seed=1), truth)


def test_dirichlet_multinomials_in_200_dimensions():
    rng = np.random.default_rng(0)
    alpha = np.array([1.0, 2, 3, 2, 4])
    counts = rng.multinomial(60, rng.dirichlet(alpha, size=50))
    with pm.Model() as model:
        pm.Multinomial("k", 60, pm.Dirichlet("p", alpha, shape=(50, 5)), observed=counts)
    truth = stats.dirichlet_multinomial.logpmf(counts, alpha, 60).sum()
    assert_close(evidence.marginal_likelihood(model, seed=1), truth)


def test_normal_hierarchy_in_200_dimensions():
    y = np.random.default_rng(0).normal(1, 2, size=199)
    with pm.Model() as model:
        effects = pm.Normal("effects", pm.Normal("mu", 0, 3), 1.5, shape=199)
        pm.Normal("y", effects, 1, observed=y)
    truth = stats.multivariate_normal.logpdf(y, cov=9 + (1.5**2 + 1) * np.eye(199))
    assert_close(evidence.marginal_likelihood(model, seed=1), truth)


def test_lkj_prior_on_data_against_quadrature():
    y = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.6], [0.6, 2]], size=30)
    with pm.Model() as model:
        factor, _, _ = pm.LKJCholeskyCov("cov", n=2, eta=4, sd_dist=pm.Exponential.dist(1))
        pm.MvNormal("y", np.zeros(2), chol=factor, observed=y)

    def log_density(theta):
        a, b, r = theta.T[:, :, None]
        second_given_first = stats.norm.logpdf(y[:, 1], r * b / a * y[:, 0], b * np.sqrt(1 - r**2))
        likelihood = (stats.norm.logpdf(y[:, 0], 0, a) + second_given_first).sum(axis=1)
        lkj = 3 * np.log1p(-(r**2)) - special.betaln(4, 0.5)
        return likelihood + (lkj - a - b)[:, 0]

    truth = evidence.quadrature(log_density, [(0, None), (0, None), (-1, 1)])
    assert_close(evidence.marginal_likelihood(model, seed=1), truth.log)


def test_turtles(published_data):
    """Sinharay and Stern (2005)."""
    turtles = published_data("turtles")

    def build(clutch_effect):
        with pm.Model() as model:
            a = pm.Normal("a", 0, np.sqrt(10), shape=2)
            eta = a[0] + a[1] * turtles["x"].to_numpy()
            if clutch_effect:
                variance = pm.Pareto("one_plus_variance", alpha=1, m=1) - 1
                z = pm.Normal("z", shape=31)
                eta += pm.math.sqrt(variance) * z[turtles["clutch"].to_numpy(int) - 1]
            pm.Bernoulli("y", pm.math.invprobit(eta), observed=turtles["y"].to_numpy())
        return model

    assert_close(compare(build(False), build(True)), np.log(1.273))


@pytest.mark.parametrize(("intercept", "published"), [(0, 7.2), (2, 29.6)])
def test_logistic_regression(published_data, intercept, published):
    """Nicenboim, Schad and Vasishth (2025), chapter 13."""
    data = published_data("df_BF")

    def build(effect):
        with pm.Model() as model:
            eta = pm.Normal("intercept", intercept, 0.1)
            if effect:
                eta += pm.Normal("slope", 0, 0.5) * np.where(data["F"] == "F1", -0.5, 0.5)
            pm.Bernoulli("y", logit_p=eta, observed=data["pDV"].to_numpy(int))
        return model

    assert_close(compare(build(True), build(False)), np.log(published))


def test_pupil_size(published_data):
    """Nicenboim, Schad and Vasishth (2025), chapter 13."""
    data = published_data("df_pupil").astype(float)
    load, trial = (data[name].to_numpy() - data[name].mean() for name in ("load", "trial"))

    def build(effect):
        with pm.Model() as model:
            b = pm.Normal("b", 0, 100, shape=2)
            mu = pm.Normal("intercept", 1000, 500) + b[0] * trial + b[1] * load * trial
            if effect:
                mu += pm.HalfNormal("load", 100) * load
            pm.Normal("y", mu, pm.HalfNormal("sigma", 1000), observed=data["p_size"].to_numpy())
        return model

    assert_close(compare(build(True), build(False)), np.log(25.2))
