import arviz as az
import numpy as np
import pytest
import xarray as xr
from scipy import signal, stats

from cogbayes import diagnostics


@pytest.mark.parametrize("autocorrelation", [-0.3, 0, 0.8])
@pytest.mark.parametrize("ties", [False, True])
def test_rhat_and_ess_match_arviz(autocorrelation, ties):
    noise = np.random.default_rng(0).standard_t(4, (4, 1001, 3))
    draws = signal.lfilter([1], [1, -autocorrelation], noise, axis=1)
    draws[0, :, 1] *= 2  # one chain too wide
    draws = draws.round() if ties else draws
    data = xr.Dataset({"x": (["chain", "draw", "i"], draws)})
    np.testing.assert_allclose(diagnostics.rhat(draws), az.rhat(data)["x"], atol=1e-3)
    np.testing.assert_allclose(diagnostics.bulk_ess(draws), az.ess(data)["x"], rtol=0.03)
    by_mean = az.ess(data, method="mean")["x"]
    np.testing.assert_allclose(diagnostics.mean_ess(draws), by_mean, rtol=0.03)


@pytest.mark.parametrize("shape", [-0.3, 0.2, 0.5, 1.0])
def test_pareto_k_recovers_the_shape(shape):
    weights = stats.genpareto(shape).ppf((np.arange(100_000) + 0.5) / 100_000)
    assert diagnostics.pareto_k(np.log(weights)) == pytest.approx(shape, abs=0.03)


def test_summary_labels_elements_and_hides_transformed_copies():
    draws = np.random.default_rng(0).normal([0, 10], 1, (4, 5000, 2))
    posterior = xr.Dataset(
        {"b": (["chain", "draw", "term"], draws), "s_log__": (["chain", "draw"], draws[..., 0])},
        coords={"term": ["low", "high"]},
    )
    table = diagnostics.summary({"posterior": posterior})
    assert list(table.index) == ["b[low]", "b[high]"]
    expected = [10, 1, 10 - 1.96, 10 + 1.96, 1]
    np.testing.assert_allclose(table.loc[:, "mean":"r_hat"].iloc[1], expected, atol=0.06)
    with pytest.raises(ValueError, match=r"no 'c'\. It has b"):
        diagnostics.summary({"posterior": posterior}, "c")
