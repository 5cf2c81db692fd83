import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.targets import LOG_EVIDENCE, TARGETS, correlated_normal
from cogbayes.evidence import UnreliableEstimateError, bridge_sampling

NORMAL = correlated_normal(3)


@pytest.mark.parametrize(
    "name", ["skewed, 10", "heavy-tailed, 5", "funnel, 10", "correlated normal, 100"]
)
def test_two_errors_cover_the_truth(name):
    target = TARGETS[name]
    results = [
        bridge_sampling(target.log_density, target.chains(seed, 0.5), target.bounds, seed=[1, seed])
        for seed in range(100)
    ]
    z = np.array([(result.log - LOG_EVIDENCE) / result.error for result in results])
    assert np.mean(np.abs(z) <= 2) >= 0.9
    assert z.std() > 0.7  # so the errors are not merely large


@given(shift=st.floats(-1e4, 1e4), log_scale=st.floats(-8, 8), constant=st.floats(-1e5, 1e5))
def test_units_and_constants_carry_through(shift, log_scale, constant):
    scale, chains = np.exp(log_scale), NORMAL.chains(0, draws=200)
    plain = bridge_sampling(NORMAL.log_density, chains, seed=1)
    moved = bridge_sampling(
        lambda x: NORMAL.log_density((x - shift) / scale) + constant, shift + scale * chains, seed=1
    )
    assert moved.log == pytest.approx(plain.log + constant + 3 * log_scale, abs=1e-4)


def test_every_kind_of_bound():
    rng = np.random.default_rng(0)
    draws = np.column_stack(
        [rng.uniform(2, 7, 4000), 3 - rng.exponential(size=4000), 1 + rng.exponential(size=4000)]
    )
    result = bridge_sampling(
        lambda x: (x[:, 1] - 3) + (1 - x[:, 2]), draws, [(2, 7), (None, 3), (1, np.inf)], seed=1
    )
    assert result.log == pytest.approx(np.log(5), abs=0.03)


def test_nan_outside_the_support_counts_as_zero_density():
    draws = stats.beta(8, 4).rvs(4000, random_state=0)
    result = bridge_sampling(
        lambda p: np.log(120) + 7 * np.log(p) + 3 * np.log1p(-p), draws, seed=1
    )
    assert result.value == pytest.approx(1 / 11, rel=0.02)


def test_inputs_and_global_state_are_untouched():
    chains = NORMAL.chains(0)
    before, state = chains.copy(), np.random.get_state()[1].copy()  # noqa: NPY002
    first, second = (bridge_sampling(NORMAL.log_density, chains, seed=3) for _ in range(2))
    assert first == second
    assert np.array_equal(chains, before)
    assert np.array_equal(np.random.get_state()[1], state)  # noqa: NPY002


@pytest.mark.parametrize(
    ("chains", "reason"),
    [
        (NORMAL.chains(0, autocorrelation=0.99), "Run longer chains"),
        (NORMAL.chains(0) + np.array([0, 0, 0, 1])[:, None, None], "R-hat"),
        (NORMAL.chains(0) * [1, 0, 1], "parameter 1 has R-hat inf"),
        (NORMAL.chains(0, draws=50), "at least 100 per chain"),
        (5 + 0.8 * (NORMAL.chains(0) - 5), "do not follow"),
        (NORMAL.chains(0)[..., ::-1], "hardly overlap|do not follow"),
    ],
    ids=["slow", "apart", "stuck", "short", "too narrow", "wrong order"],
)
def test_bad_chains_are_refused(chains, reason):
    with pytest.raises(UnreliableEstimateError, match=reason):
        bridge_sampling(NORMAL.log_density, chains, seed=1)


def test_a_mode_that_no_chain_visits_is_left_out_as_documented():
    def two_modes(x):
        return np.logaddexp(stats.norm.logpdf(x, -20), stats.norm.logpdf(x, 20)) - np.log(2)

    chains = np.random.default_rng(0).normal(20, 1, (4, 1000, 1))
    assert bridge_sampling(two_modes, chains, seed=1).value == pytest.approx(0.5, rel=0.01)
    chains[0] *= -1
    with pytest.raises(UnreliableEstimateError, match="separate modes"):
        bridge_sampling(two_modes, chains, seed=1)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"log_density": lambda x: stats.norm.logpdf(x).sum()}, "one value per row"),
        ({"log_density": lambda x: np.full(len(x), np.nan)}, "missing values"),
        ({"log_density": lambda x: np.full(len(x), np.inf)}, r"is \+inf"),
        ({"bounds": [(0, 1)]}, "do not match"),
        ({"bounds": (0, 1)}, "pair for each parameter"),
        ({"bounds": [(1, 0)] * 3}, "below its upper"),
        ({"bounds": [(0, None)] * 3}, "Parameter 2 takes the value -"),
        ({"draws": []}, "must be shaped"),
        ({"draws": np.full((4, 200, 3), np.nan)}, "takes the value nan"),
        ({"draws": np.zeros((1, 1, 5001))}, "limit is 5,000"),
        ({"draws": np.random.default_rng(0).dirichlet([9, 9, 9], 900)}, "linear functions"),
    ],
)
def test_bad_input_is_explained(change, reason):
    with pytest.raises(ValueError, match=reason):
        bridge_sampling(**{"log_density": NORMAL.log_density, "draws": NORMAL.chains(0), **change})
