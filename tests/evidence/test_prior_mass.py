"""Each prior either gives the right evidence or is refused by name.

The data in these models do not depend on the parameters. The posterior is then the
prior, which can be simulated exactly, and the evidence is known whatever the prior is.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
import xarray as xr
from pymc.distributions import transforms
from scipy import stats

from cogbayes import evidence

TRUTH = stats.norm.logpdf(0.3)
DRAWS = 4000
PYMC_5 = pm.__version__.startswith("5")


def model_with(prior):
    with pm.Model() as model:
        prior()
        pm.Normal("y", observed=0.3)
    return model


def check(prior, draws, **options):
    posterior = xr.Dataset(
        {
            name: (
                ["chain", "draw", *(f"{name}_{i}" for i in range(1, values.ndim))],
                values[:DRAWS].reshape(4, -1, *values.shape[1:]),
            )
            for name, values in draws.items()
        }
    )
    result = evidence.marginal_likelihood(
        model_with(prior), {"posterior": posterior}, seed=1, **options
    )
    assert abs(result.log - TRUTH) < min(0.05, 4 * result.error)


def lkj_matrices(n, eta, rng):
    """The correlations of a Wishart matrix with n + 2 eta - 1 degrees of freedom are LKJ."""
    covariance = stats.wishart(n + 2 * eta - 1, np.eye(n)).rvs(DRAWS, random_state=rng)
    sd = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
    return covariance / sd[:, :, None] / sd[:, None, :]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize(("n", "eta"), [(2, 1), (2, 4), (3, 2), (4, 1)])
def test_lkj_cholesky_cov(n, eta, rng):
    factors = rng.exponential(size=(DRAWS, n, 1)) * np.linalg.cholesky(lkj_matrices(n, eta, rng))
    check(
        lambda: pm.LKJCholeskyCov("x", n=n, eta=eta, sd_dist=pm.Exponential.dist(1)),
        {"x": factors[:, *np.tril_indices(n)]},
    )


def test_lkj_cholesky_cov_with_an_sd_prior_that_allows_negative_values(rng):
    sd = np.abs(rng.normal(size=(DRAWS, 2, 1)))
    factors = sd * np.linalg.cholesky(lkj_matrices(2, 2, rng))
    check(
        lambda: pm.LKJCholeskyCov("x", n=2, eta=2, sd_dist=pm.Normal.dist(0, 1)),
        {"x": factors[:, *np.tril_indices(2)]},
    )


@pytest.mark.parametrize(("n", "eta"), [(2, 4), (3, 2), (3, 1)])
def test_lkj_corr(n, eta, rng):
    matrices = lkj_matrices(n, eta, rng)
    values = matrices[:, *np.triu_indices(n, 1)] if PYMC_5 else np.linalg.cholesky(matrices)
    check(lambda: pm.LKJCorr("x", n=n, eta=eta), {"x": values})


def test_ordered_normal(rng):
    check(
        lambda: pm.Normal("x", shape=3, transform=transforms.ordered),
        {"x": np.sort(rng.normal(size=(DRAWS, 3)))},
    )


def test_many_ordered_values_whose_equal_means_are_spelled_out(rng):
    check(
        lambda: pm.Normal("x", np.zeros(10), transform=transforms.ordered),
        {"x": np.sort(rng.normal(size=(DRAWS, 10)))},
    )


def test_ordered_rows_of_positive_values_with_a_free_scale(rng):
    def prior():
        scale = pm.LogNormal("scale")
        pm.HalfNormal("x", scale, shape=(2, 3), transform=transforms.ordered)

    scale = rng.lognormal(size=DRAWS)
    x = np.sort(np.abs(rng.normal(size=(DRAWS, 2, 3)))) * scale[:, None, None]
    check(prior, {"scale": scale, "x": x})


def test_ordered_cutpoints_with_different_means(rng):
    x = rng.normal([-1, 0, 1], 2, size=(10 * DRAWS, 3))
    check(
        lambda: pm.Normal("x", [-1, 0, 1], 2, transform=transforms.ordered),
        {"x": x[(np.diff(x) > 0).all(axis=1)]},
    )


@pytest.mark.parametrize("shape", [(), (12,)])
def test_normal_made_positive_by_a_transform(shape, rng):
    check(
        lambda: pm.Normal("x", shape=shape, transform=transforms.log),
        {"x": np.abs(rng.normal(size=(DRAWS, *shape)))},
    )


def test_interval_narrower_than_the_prior(rng):
    check(
        lambda: pm.Uniform("x", 0, 4, default_transform=transforms.Interval(0, 1)),
        {"x": rng.uniform(size=DRAWS)},
    )


def test_potential_that_constrains_the_prior(rng):
    def prior():
        a, b = pm.Uniform("a"), pm.Uniform("b")
        pm.Potential("order", pt.switch(a < b, 0, -np.inf))

    a, b = np.sort(rng.uniform(size=(2, DRAWS)), axis=0)
    check(prior, {"a": a, "b": b}, potentials={"order": "prior"})


def test_hand_written_prior_that_the_caller_vouches_for(rng):
    check(
        lambda: pm.CustomDist("x", logp=lambda x: -pt.abs(x) - np.log(2)),
        {"x": rng.laplace(size=DRAWS)},
        normalised=["x"],
    )


PROPER = {
    "angle": lambda: pm.VonMises("x", mu=3, kappa=1),
    "simplex": lambda: pm.Dirichlet("x", np.ones((2, 4))),
    "zero sum": lambda: pm.ZeroSumNormal("x", sigma=2, shape=(3, 4), n_zerosum_axes=2),
    "truncated": lambda: pm.Truncated("x", pm.Normal.dist(1, 2), lower=0),
    "bound is a parameter": lambda: pm.Uniform("x", 0, pm.Gamma("top", 3, 1)),
    "no transform": lambda: pm.HalfNormal("x", default_transform=None),
    "softplus": lambda: pm.HalfNormal(
        "x", pm.LogNormal("scale"), default_transform=transforms.log_exp_m1
    ),
    "mixture": lambda: pm.NormalMixture("x", w=[0.3, 0.7], mu=[-1, 2], sigma=1),
    "random walk": lambda: pm.GaussianRandomWalk("x", init_dist=pm.Normal.dist(), steps=4),
    "multivariate": lambda: pm.MvNormal("x", [0, 1], cov=np.array([[1, 0.5], [0.5, 2]])),
    "derived": lambda: pm.CustomDist("x", dist=lambda size: 2 * pm.Normal.dist(size=size)),
}


@pytest.mark.parametrize("prior", PROPER.values(), ids=PROPER)
def test_proper_priors_are_left_alone(prior):
    variables = model_with(prior).free_RVs
    values = pm.draw(variables, DRAWS, random_seed=0, mode="FAST_COMPILE")
    check(prior, {variable.name: each for variable, each in zip(variables, values, strict=True)})


CHAIN = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]])
REFUSED = {
    "flat": (lambda: pm.Flat("culprit"), "improper"),
    "half flat": (lambda: pm.HalfFlat("culprit"), "improper"),
    "flat inside": (
        lambda: pm.GaussianRandomWalk("culprit", init_dist=pm.Flat.dist(), steps=3),
        "improper",
    ),
    "icar": (lambda: pm.ICAR("culprit", W=CHAIN), "improper"),
    "car": (lambda: pm.CAR("culprit", np.zeros(3), CHAIN, 0.5, 1), "constant"),
    "discrete": (lambda: pm.Bernoulli("culprit", 0.5), "not continuous"),
    "censored": (
        lambda: pm.Censored("culprit", pm.Normal.dist(), lower=0, upper=None),
        "not continuous",
    ),
    "potential": (lambda: pm.Potential("culprit", -(pm.Normal("x") ** 2)), "likelihood or"),
    "hand-written": (lambda: pm.CustomDist("culprit", logp=lambda x: -(x**2)), "normalised="),
    "hand-written beside dist": (
        lambda: pm.CustomDist(
            "culprit", dist=lambda size: pm.Normal.dist(size=size), logp=lambda x: -(x**2)
        ),
        "normalised=",
    ),
    "cut depends on a parameter": (
        lambda: pm.Normal("culprit", pm.Normal("mu"), transform=transforms.log),
        "depends on mu",
    ),
    "unknown cut": (
        lambda: pm.Normal("culprit", shape=3, transform=transforms.simplex),
        "unknown amount",
    ),
    "nothing left": (lambda: pm.Normal("culprit", -9, transform=transforms.log), "Too little"),
}


def test_experimental_dims_models_are_refused():
    import pymc.dims

    with pytest.raises(ValueError, match=r"culprit is built with the experimental pymc\.dims"):
        evidence.marginal_likelihood(model_with(lambda: pymc.dims.Flat("culprit")))


@pytest.mark.parametrize(("prior", "reason"), REFUSED.values(), ids=REFUSED)
def test_refusals_name_the_variable(prior, reason):
    with pytest.raises(ValueError, match=reason) as refusal:
        evidence.marginal_likelihood(model_with(prior), seed=1)
    assert "culprit" in str(refusal.value)
