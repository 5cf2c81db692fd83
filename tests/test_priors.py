import pytest
from hypothesis import given
from hypothesis import strategies as st

from cogbayes import priors


@pytest.mark.parametrize(
    ("text", "mean", "variance"),
    [
        (" Normal ( −2 , 5 ) ", -2, 25),
        ("student_t(4, 1, 3)", 1, 18),
        ("uniform(2, 8)", 5, 3),
        ("beta(2, 2)", 0.5, 0.05),
        ("gamma(6, 2)", 3, 1.5),
        ("exponential(.5)", 2, 4),
    ],
)
def test_moments(text, mean, variance):
    assert priors.parse(text).stats() == pytest.approx((mean, variance))


@given(st.floats(-1e9, 1e9), st.floats(1e-9, 1e9))
def test_numbers_survive_printing(location, scale):
    assert priors.parse(f"cauchy({location}, {scale})").args == (location, scale)


@given(st.sampled_from(["", "normal(", "beta(1,"]), st.text("0123456789.,-e() naif", max_size=12))
def test_any_text_gives_a_proper_prior_or_a_message_that_quotes_it(head, tail):
    try:
        outcome = priors.parse(head + tail).cdf(float("inf")) == 1
    except ValueError as error:
        outcome = repr(head + tail) in str(error)
    assert outcome


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("gauss(0, 1)", "Write one of: normal"),
        ("normal(0, 0,5)", "point for decimals"),
        ("normal(0, -1)", "sd must be positive"),
        ("normal(nan, 1)", "mean must be finite"),
        ("uniform(1, 1)", "below upper"),
    ],
)
def test_mistakes_are_named(text, reason):
    with pytest.raises(ValueError, match=reason):
        priors.parse(text)
