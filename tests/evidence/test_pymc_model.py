import subprocess
import sys

import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import stats

from cogbayes import evidence
from cogbayes.evidence import prior_text, pymc_density

Y = np.array([0.3, 1.9, 1.1, -0.4, 0.8])
TRUTH = stats.multivariate_normal.logpdf(Y, cov=1 + np.eye(5))


def normal_mean(y=Y, prior_sd=1):
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, prior_sd), 1, observed=y)
    return model


def exact_draws(y=Y, divergent=0):
    precision = len(y) + 1
    mu = np.random.default_rng(0).normal(y.sum() / precision, precision**-0.5, (4, 1000))
    diverging = np.arange(4000).reshape(4, 1000) < divergent
    return {
        "posterior": xr.Dataset({"mu": (["chain", "draw"], mu)}),
        "sample_stats": xr.Dataset({"diverging": (["chain", "draw"], diverging)}),
    }


def test_draws_from_pm_sample_with_named_data():
    with pm.Model(coords={"trial": list("abcde")}) as model:
        pm.Normal("y", pm.Normal("mu"), 1, observed=pm.Data("seen", Y, dims="trial"), dims="trial")
        idata = pm.sample(nuts_sampler="nutpie", chains=4, random_seed=1, progressbar=False)
    result = evidence.marginal_likelihood(model, idata, seed=1)
    assert result.log == pytest.approx(TRUTH, abs=0.01)
    assert evidence.marginal_likelihood(model, idata, seed=1).log == pytest.approx(result.log)


def test_compiled_and_vectorised_densities_agree(monkeypatch):
    vectorised = evidence.marginal_likelihood(normal_mean(), exact_draws(), seed=1)
    monkeypatch.setattr(pymc_density, "_SECONDS_PER_POINT", -1)
    compiled = evidence.marginal_likelihood(normal_mean(), exact_draws(), seed=1)
    assert compiled.log == pytest.approx(vectorised.log, abs=1e-8)


def test_model_without_parameters():
    with pm.Model() as model:
        pm.Binomial("k", 10, 0.5, observed=7)
    result = evidence.marginal_likelihood(model)
    assert (result.value, result.error) == (pytest.approx(120 / 1024), 0)


def test_likelihood_written_as_a_potential():
    with pm.Model() as model:
        pm.Potential("fit", pm.logp(pm.Normal.dist(pm.Normal("mu"), 1), Y))
    result = evidence.marginal_likelihood(
        model, exact_draws(), potentials={"fit": "likelihood"}, seed=1
    )
    assert result.log == pytest.approx(TRUTH, abs=0.01)


def test_a_wall_in_the_prior_is_not_mistaken_for_a_sampling_failure():
    with pm.Model() as model:
        mu = pm.Normal("mu", initval=-0.5)
        pm.Potential("negative", pm.math.switch(mu < 0, 0, -np.inf))
        pm.Normal("y", mu, 1, observed=Y)
    result = evidence.marginal_likelihood(model, potentials={"negative": "prior"}, seed=1)
    posterior_share = stats.norm.cdf(0, Y.sum() / 6, 6**-0.5)
    assert result.diagnostics["divergences"] > 100
    assert result.log == pytest.approx(TRUTH + np.log(posterior_share / 0.5), abs=0.05)


def test_divergences_are_refused():
    with pytest.raises(evidence.UnreliableEstimateError, match=r"40 of 4000.*non-centred"):
        evidence.marginal_likelihood(normal_mean(), exact_draws(divergent=40), seed=1)


def test_stuck_chain_is_refused_by_name():
    idata = exact_draws()
    idata["posterior"]["mu"][0] += 1
    with pytest.raises(evidence.UnreliableEstimateError, match=r"mu has R-hat.*longer chains"):
        evidence.marginal_likelihood(normal_mean(), idata, seed=1)


@pytest.mark.parametrize("other", [{"prior_sd": 0.3}, {"y": Y + 1}])
def test_draws_from_another_model_are_refused(other):
    with pytest.raises(evidence.UnreliableEstimateError, match="same priors and data"):
        evidence.marginal_likelihood(normal_mean(**other), exact_draws(), seed=1)


def test_comparison_needs_the_same_data_in_any_order():
    def fit(y):
        return evidence.marginal_likelihood(normal_mean(y), exact_draws(y), seed=1)

    assert evidence.bayes_factor(fit(Y), fit(Y[::-1])).log == pytest.approx(0, abs=1e-6)
    with pytest.raises(ValueError, match="different data"):
        evidence.bayes_factor(fit(Y), fit(Y[:4]))


def test_priors_are_written_out_with_their_numbers():
    with pm.Model() as model:
        tau = pm.Exponential("tau", 4)
        pm.Normal("b", [300, 0], tau)
        pm.Normal("c", np.arange(9), 2 * tau)
        pm.LKJCholeskyCov("cov", n=2, eta=4, sd_dist=pm.Gamma.dist(3, 2))
    assert prior_text.describe_priors(model) == (
        "tau ~ Exponential(scale=0.25)",
        "b ~ Normal([300, 0], tau)",
        "c ~ Normal([0, 1, 2, 3, ...], f(tau))",
        "cov ~ LKJCholeskyCov(2, 4, Gamma(shape=3, scale=0.5))",
    )


def test_bad_arguments_are_explained():
    with pytest.raises(TypeError, match=r"pm\.Model"):
        evidence.marginal_likelihood(lambda theta: theta)
    with pytest.raises(ValueError, match="no posterior draws of mu"):
        evidence.marginal_likelihood(normal_mean(), {"posterior": xr.Dataset()})
    with pytest.raises(ValueError, match="no Potential called"):
        evidence.marginal_likelihood(normal_mean(), potentials={"typo": "prior"})
    with pm.Model() as model:
        mu = pm.Normal("mu", shape=5)
        with pytest.raises(ValueError, match="no data"):
            evidence.marginal_likelihood(model)
        pm.Normal("y", mu, observed=Y)
    with pytest.raises(ValueError, match=r"mu has shape \(5,\)"):
        evidence.marginal_likelihood(model, exact_draws())


def test_importing_the_library_is_light():
    script = (
        "import sys, cogbayes.evidence, cogbayes.datasets;"
        "print({'pymc', 'matplotlib', 'arviz'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
