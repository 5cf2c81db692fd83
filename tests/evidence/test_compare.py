import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, special, stats

from cogbayes.evidence import (
    BayesFactor,
    Evidence,
    UnreliableEstimateError,
    bayes_factor,
    exact_sum,
    model_probabilities,
    savage_dickey,
)


@pytest.mark.parametrize(
    ("log", "text"),
    [
        (800, "2.73 × 10^347"),
        (-800, "3.67 × 10^-348"),
        (np.log(9.999e7), "1.00 × 10^8"),
        (np.log(12345), "12,300"),
        (np.log(0.05), "0.05"),
    ],
)
def test_any_bayes_factor_prints(log, text):
    assert repr(BayesFactor(log, 0.01)).startswith(f"Bayes factor {text} (")


def test_value_beyond_floating_point():
    result = bayes_factor(Evidence(-100, 0.03), Evidence(-900, 0.04))
    assert (result.log, result.error, result.value) == (800, pytest.approx(0.05), np.inf)


def test_the_sentence_names_the_better_model():
    result = bayes_factor(Evidence(0, 0), Evidence(np.log(4), 0), names=("A", "B"))
    assert "4 times as likely under B as under A" in repr(result)


@given(st.lists(st.floats(-1e4, 1e4), min_size=2, max_size=6), st.floats(-1e4, 1e4))
def test_model_probabilities_depend_only_on_differences(logs, shift):
    tables = [
        model_probabilities({str(i): Evidence(log + s, 0.01) for i, log in enumerate(logs)})
        for s in (0, shift)
    ]
    assert tables[0]["posterior"].sum() == pytest.approx(1)
    np.testing.assert_allclose(tables[0]["posterior"], tables[1]["posterior"], atol=1e-9)


def test_model_probabilities_and_their_errors():
    logs, errors = np.log([1, 2, 4]), np.array([0.01, 0.03, 0.02])
    models = {name: Evidence(*pair) for name, *pair in zip("abc", logs, errors, strict=True)}
    table = model_probabilities(models, {"c": 0.25, "a": 0.5, "b": 0.25})
    np.testing.assert_allclose(table["posterior"], [0.25, 0.25, 0.5])
    noisy = np.random.default_rng(0).normal(logs + np.log([2, 1, 1]), errors, (20_000, 3))
    np.testing.assert_allclose(table["error"], special.softmax(noisy, axis=1).std(0), rtol=0.03)


def test_bad_comparisons():
    one, other = exact_sum([-1], data=[7]), exact_sum([-1], data=[8])
    with pytest.raises(ValueError, match="different data"):
        model_probabilities({"a": one, "b": other})
    with pytest.raises(ValueError, match="The prior names"):
        model_probabilities({"a": one, "b": one}, {"a": 1})
    with pytest.raises(ValueError, match="at least two"):
        model_probabilities([one, one])
    with pytest.raises(TypeError, match="Expected an Evidence"):
        bayes_factor(-3.2, one)
    with pytest.raises(ValueError, match="finite"):
        Evidence(np.nan, 0)


@pytest.mark.parametrize(
    ("posterior", "prior", "null", "prior_density"),
    [
        (stats.norm(1.5, 1), "normal(0, 5)", 0, stats.norm(0, 5).pdf(0)),
        (stats.norm(0.1, 0.9), "normal(0, 1)", 0, stats.norm.pdf(0)),
        (stats.beta(8, 4), "beta(1, 1)", 0.5, 1),
        (stats.gamma(3), "exponential(0.5)", 1, 0.5 * np.exp(-0.5)),
    ],
)
def test_savage_dickey_errors_cover_the_exact_ratio(posterior, prior, null, prior_density):
    noise = np.random.default_rng(0).normal(0, np.sqrt(0.75), (100, 4, 1020))
    chains = posterior.ppf(special.ndtr(signal.lfilter([1], [1, -0.5], noise)[..., 20:]))
    results = [savage_dickey(draws, prior, null) for draws in chains]
    truth = np.log(prior_density) - posterior.logpdf(null)
    z = np.array([(result.log - truth) / result.error for result in results])
    assert np.mean(np.abs(z) <= 2) >= 0.9
    assert z.std() > 0.6


def test_savage_dickey_refusals():
    draws = np.random.default_rng(0).normal(3.5, 1, 4000)
    with pytest.raises(UnreliableEstimateError, match="marginal_likelihood on both"):
        savage_dickey(draws, "normal(0, 5)")
    with pytest.raises(ValueError, match="boundary"):
        savage_dickey(np.abs(draws), "exponential(1)")
    with pytest.raises(ValueError, match="impossible under"):
        savage_dickey(draws, "beta(1, 1)", 0.5)
