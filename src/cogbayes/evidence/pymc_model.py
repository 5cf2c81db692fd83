"""The marginal likelihood of a PyMC model."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from cogbayes._types import Array, Seed
from cogbayes.diagnostics import UnreliableEstimateError
from cogbayes.evidence.bridge import bridge_sampling
from cogbayes.evidence.proposal import Proposal
from cogbayes.evidence.results import Evidence

if TYPE_CHECKING:
    import pymc as pm

    from cogbayes.evidence.pymc_density import ModelDensity

_MAX_DIVERGENT_SHARE = 0.001
# Draws per chain and target acceptance rate, tried in turn until the estimate is good.
_SCHEDULE = ((1500, 0.9), (4000, 0.95), (10_000, 0.99))


def marginal_likelihood(
    model: pm.Model,
    idata: Any = None,
    *,
    potentials: Mapping[str, Literal["likelihood", "prior"]] | None = None,
    normalised: Collection[str] = (),
    target_error: float = 0.01,
    seed: Seed = None,
) -> Evidence:
    """Estimate the marginal likelihood of a PyMC model by bridge sampling.

    Every prior is checked first. One that PyMC does not normalise is corrected (LKJ
    priors, ordered vectors, transforms that cut off part of a distribution) or refused
    by name (``Flat``, discrete variables, densities of unknown mass).

    Parameters
    ----------
    model
        A model whose free variables are continuous.
    idata
        Its posterior draws, from ``pm.sample``. Without them the model is sampled here,
        with longer and more careful runs if the first does not suffice.
    potentials
        The role of each ``pm.Potential``, by name. A ``"likelihood"`` counts as written.
        A ``"prior"`` reshapes or constrains the prior, which is then renormalised.
    normalised
        The names of priors with a hand-written ``logp`` that you know to integrate to
        one. A hand-written likelihood is always taken as written.
    target_error
        The standard error to aim for. Read ``error`` for the one reached.
    seed
        An integer or a NumPy generator.

    Raises
    ------
    ValueError
        If the model has no marginal likelihood that can be computed.
    UnreliableEstimateError
        If the chains diverged, have not converged, or belong to another model.

    Examples
    --------
    >>> import pymc as pm
    >>> with pm.Model() as model:
    ...     theta = pm.Beta("theta", 1, 1)
    ...     correct = pm.Binomial("correct", n=10, p=theta, observed=7)
    >>> round(1 / marginal_likelihood(model, seed=1).value)
    11
    """
    # Imported here so that the rest of the package loads without PyMC.
    from cogbayes.evidence import prior_mass, prior_text, pymc_density
    from cogbayes.sampling import without_c_compiler

    rng = np.random.default_rng(seed)
    with without_c_compiler():
        log_mass, mass_error = prior_mass.log_prior_mass(model, potentials or {}, normalised, rng)
        if not model.free_RVs:
            result = Evidence(pymc_density.fixed_log_likelihood(model), 0.0, "no free parameters")
        elif idata is None:
            result = _sample_and_bridge(pymc_density.ModelDensity(model), target_error, rng)
        else:
            result = _bridge(pymc_density.ModelDensity(model), idata, target_error, rng)

        hidden_data = "likelihood" in (potentials or {}).values()
        return replace(
            result,
            log=result.log - log_mass,
            error=float(np.hypot(result.error, mass_error)),
            priors=prior_text.describe_priors(model),
            diagnostics={**result.diagnostics, "log_prior_mass": log_mass},
            data_id=None if hidden_data else pymc_density.data_id(model),
        )


def _sample_and_bridge(
    density: ModelDensity, target_error: float, rng: np.random.Generator
) -> Evidence:
    from cogbayes.sampling import Sampler

    sampler = Sampler(density.model)
    for draws, target_accept in _SCHEDULE[:-1]:
        try:
            result = _bridge(density, sampler.run(draws, target_accept, rng), target_error, rng)
        except UnreliableEstimateError:
            continue
        if result.error <= 1.5 * target_error:  # a near miss is not worth another run
            return result
    return _bridge(density, sampler.run(*_SCHEDULE[-1], rng), target_error, rng)


def _bridge(
    density: ModelDensity, idata: Any, target_error: float, rng: np.random.Generator
) -> Evidence:
    from cogbayes.sampling import count_divergences

    chains, names, log_density = density.read(idata)
    result = bridge_sampling(log_density, chains, names=names, target_error=target_error, seed=rng)

    divergences, draws = count_divergences(idata), chains.reshape(-1, chains.shape[2])
    if divergences > _MAX_DIVERGENT_SHARE * len(draws) and not _has_walls(log_density, draws, rng):
        raise UnreliableEstimateError(
            f"{divergences} of {len(draws)} transitions diverged (limit "
            f"{_MAX_DIVERGENT_SHARE:.1%}), so the chains may have missed part of the "
            "posterior. Write random effects in non-centred form, or sample again with a "
            "higher target_accept."
        )
    return replace(result, diagnostics={**result.diagnostics, "divergences": divergences})


def _has_walls(log_density: Any, draws: Array, rng: np.random.Generator) -> bool:
    """Tell whether the posterior touches a region of zero density.

    A sampler that runs into such a wall records a divergence, but misses nothing.
    """
    nearby, _ = replace(Proposal.fit(draws), df=1000).draw(1000, rng)
    return bool(np.isinf(log_density(nearby)).mean() > 0.001)
