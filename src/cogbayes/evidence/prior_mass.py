"""The total mass of a PyMC model's prior, which should be one and often is not.

MCMC ignores constant factors, so a prior of the wrong mass goes unnoticed until it is
used for a marginal likelihood. Each known case is corrected here, or refused by name.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import transforms
from pymc.distributions.shape_utils import change_dist_size
from pymc.logprob.abstract import _logprob
from pytensor.graph.basic import equal_computations
from pytensor.graph.traversal import ancestors
from scipy import special

from cogbayes._types import Array
from cogbayes.diagnostics import pareto_k
from cogbayes.evidence.importance import average_weights
from cogbayes.evidence.pymc_density import evaluate, parents

Mass = tuple[float, float]  # a log mass and its standard error

_IMPROPER = "has an improper prior, so the model has no marginal likelihood. Give it a proper one"
_NO_CONSTANT = "has a density whose normalising constant PyMC leaves out. Write it with MvNormal"
# By the class name of the operator, which also finds it inside a mixture or a time series.
_NEVER = {
    "FlatRV": _IMPROPER,
    "HalfFlatRV": _IMPROPER,
    "ICARRV": _IMPROPER,
    "CARRV": _NO_CONSTANT,
    "MinibatchRandomVariable": "is fitted on minibatches. Give the model all the data",
    "XOp": "is built with the experimental pymc.dims, whose priors cannot be checked. Use pm's own",
    "SimulatorRV": "is a simulator, so its likelihood is only an approximation",
}
_POSITIVE = (transforms.LogTransform, transforms.LogExpM1)
_TARGET_ERROR = 0.004
_MAX_ERROR = 0.05


def log_prior_mass(
    model: pm.Model,
    potentials: Mapping[str, str],
    normalised: Collection[str],
    rng: np.random.Generator,
) -> Mass:
    """Return the log of the mass that PyMC gives the prior, and its error."""
    if not isinstance(model, pm.Model):
        raise TypeError(
            f"Expected a pm.Model, not a {type(model).__name__}. For a plain log-density, "
            "use importance_sampling or bridge_sampling."
        )
    constraints = _prior_potentials(model, potentials)
    if not model.observed_RVs and len(constraints) == len(model.potentials):
        raise ValueError("The model has no data: pass observed= to its likelihood.")
    for variable in model.basic_RVs:
        _require_density(
            model, variable, [normalised] if isinstance(normalised, str) else normalised
        )

    masses = [(_lkj_excess(variable), 0.0) for variable in model.basic_RVs]
    cut = {variable: list(_cuts(model, variable, rng)) for variable in model.free_RVs}
    masses += [mass for found in cut.values() for mass in found]
    if constraints:
        masses.append(_constrained_mass(model, constraints, cut, rng))
    logs, errors = np.array(masses).reshape(-1, 2).T
    return float(logs.sum()), float(np.linalg.norm(errors))


def _prior_potentials(model: pm.Model, roles: Mapping[str, str]) -> list[Any]:
    names = [potential.name for potential in model.potentials]
    if unknown := set(roles) - set(names):
        raise ValueError(f"The model has no Potential called {sorted(unknown)}. It has {names}.")
    for name in names:
        if roles.get(name) not in ("likelihood", "prior"):
            raise ValueError(
                f"The Potential {name} could be part of the likelihood or of the prior. Say "
                f'which: potentials={{"{name}": "likelihood"}} or {{"{name}": "prior"}}.'
            )
    return [potential for potential in model.potentials if roles[potential.name] == "prior"]


def _kinds(model: pm.Model, variable: Any) -> set[str]:
    """Name the operator classes that make up one variable's own distribution."""
    others = [each for each in model.basic_RVs if each is not variable]
    parts = [
        part for part in ancestors([variable], blockers=others) if part.owner and part not in others
    ]
    return {kind.__name__ for part in parts for kind in type(part.owner.op).__mro__}


def _require_density(model: pm.Model, variable: Any, normalised: Collection[str]) -> None:
    name, kinds = variable.name, _kinds(model, variable)
    for kind in kinds & _NEVER.keys():
        raise ValueError(f"{name} {_NEVER[kind]}.")
    if variable in model.observed_RVs:
        return
    if not variable.dtype.startswith("float") or kinds & {"CensoredRV", "DiracDeltaRV"}:
        raise ValueError(
            f"{name} is unobserved and not continuous, so it cannot be bridged. Sum it out "
            "of the model, as pm.Mixture does; if it stands for missing data, drop those rows."
        )
    if "WishartRV" in kinds and model.rvs_to_transforms[variable] is None:
        raise ValueError(
            f"{name} is a Wishart prior, which PyMC 5 cannot sample. Use LKJCholeskyCov."
        )
    if ("CustomDistRV" in kinds or _overrides_logp(variable)) and name not in normalised:
        raise ValueError(
            f"{name} has a hand-written prior density, whose mass is unknown. If it "
            f'integrates to one, constants included, pass normalised=["{name}"].'
        )


def _overrides_logp(variable: Any) -> bool:
    """Tell whether a CustomDist built from other distributions was given its own logp."""
    kind = type(variable.owner.op)
    return kind.__name__.startswith("CustomDist") and kind in _logprob.registry


def _lkj_excess(variable: Any) -> float:
    """Return PyMC's log normalising constant for an LKJ prior minus the true one."""
    kind = type(variable.owner.op).__name__
    if kind not in ("LKJCorrRV", "_LKJCholeskyCovRV"):
        return 0.0
    inputs = variable.owner.inputs
    n, eta = evaluate(inputs[2:4] if kind == "LKJCorrRV" else inputs[1:3])
    n, eta = int(n), float(eta)
    # At the identity matrix, PyMC's density is its constant times exp(-1) for each SD.
    probe = pm.LKJCholeskyCov.dist(n=n, eta=eta, sd_dist=pm.Exponential.dist(1), compute_corr=False)
    used = float(evaluate(pm.logp(probe, np.eye(n)[np.tril_indices(n)]))) + n
    # Lewandowski, Kurowicka and Joe (2009): the integral of det(R) ** (eta - 1).
    k = np.arange(1, n)
    shape = eta + (n - 1 - k) / 2
    log_integral = ((n - k) * special.betaln(shape, 0.5)).sum()
    excess = used + log_integral
    return 0.0 if abs(excess) < 1e-6 else float(excess)


def _cuts(model: pm.Model, variable: Any, rng: np.random.Generator) -> Iterator[Mass]:
    """Yield the mass that remains wherever a transform cuts off part of a prior."""
    if type(variable.owner.op).__name__ == "_LKJCholeskyCovRV":
        sd_dist = variable.owner.inputs[3]
        if not isinstance(_default_transform(sd_dist), _POSITIVE):
            yield _share_reached(model, variable.name, sd_dist, [transforms.log], rng)

    steps = _steps(model.rvs_to_transforms[variable])
    default = _default_transform(variable)
    extra = steps[1:] if steps and _same_range(variable, steps[0], default) else steps
    if not extra:
        return
    if len(extra) == 1 and _orders_equals(model, variable, extra[0]):
        # Of the n! equally likely orders, one is kept.
        shape = evaluate(variable.shape)
        yield float(-np.prod(shape[:-1]) * special.gammaln(shape[-1] + 1)), 0.0
    else:
        yield _share_reached(model, variable.name, variable, steps, rng)


def _default_transform(variable: Any) -> Any:
    return transforms._default_transform(variable.owner.op, variable)


def _steps(transform: Any) -> list[Any]:
    if isinstance(transform, transforms.ChainedTransform):
        return [step for part in transform.transform_list for step in _steps(part)]
    return [] if transform is None else [transform]


def _same_range(variable: Any, transform: Any, default: Any) -> bool:
    if isinstance(transform, _POSITIVE) and isinstance(default, _POSITIVE):
        return True
    if isinstance(transform, transforms.IntervalTransform) and type(transform) is type(default):
        point = variable.type()
        ends = [each.backward(point, *variable.owner.inputs) for each in (transform, default)]
        return equal_computations(ends[:1], ends[1:])
    return type(transform) is type(default)


def _orders_equals(model: pm.Model, variable: Any, transform: Any) -> bool:
    """Tell whether the transform only sorts independent draws from one distribution."""
    op = variable.owner.op
    if not isinstance(transform, transforms.Ordered) or transform.positive:
        return False
    if not isinstance(op, pt.random.op.RandomVariable) or op.ndim_supp:
        return False
    vectors = [p for p in op.dist_params(variable.owner) if p.ndim and not p.broadcastable[-1]]
    return not parents(model, vectors) and not any(np.diff(p).any() for p in evaluate(vectors))


def _share_reached(
    model: pm.Model, name: str, prior: Any, steps: list[Any], rng: np.random.Generator
) -> Mass:
    """Simulate the prior, and count the draws that the transforms can reach."""
    remedy = "Use pm.Truncated, or build it from variables that need no transform."
    known = (*_POSITIVE, transforms.LogOddsTransform, transforms.IntervalTransform)
    if not all(isinstance(step, (*known, transforms.Ordered)) for step in steps):
        raise ValueError(
            f"{name} has a transform that changes its mass by an unknown amount. {remedy}"
        )
    if causes := parents(model, prior.owner.inputs):
        raise ValueError(
            f"{name} is restricted to part of its prior, and how much is left depends on "
            f"{', '.join(causes)}. {remedy}"
        )

    size = max(1, 200_000 // int(np.prod(evaluate(prior.shape))))
    value = draws = change_dist_size(prior, size, expand=True)
    for step in steps:
        value = step.forward(value, *draws.owner.inputs)
    reached = ~(pt.isnan(value) | pt.isinf(value))
    if prior.owner.op.ndim_supp or any(isinstance(step, transforms.Ordered) for step in steps):
        reached = reached.all(axis=-1)  # what is left are independent parts
    draw = _drawer(reached, rng)
    hits, count = 0, 0
    for _ in range(200):
        hits, count = hits + draw().sum(axis=0), count + size
        with np.errstate(divide="ignore"):
            error = float(np.sqrt(np.sum(1 / hits - 1 / count)))
        if error <= _TARGET_ERROR:
            break
    if error > _MAX_ERROR:
        raise ValueError(f"Too little of the prior of {name} is left to measure its mass. {remedy}")
    return float(np.log(hits / count).sum()), error


def _constrained_mass(
    model: pm.Model, constraints: list[Any], cut: Mapping[Any, list[Mass]], rng: np.random.Generator
) -> Mass:
    """Average exp(potentials) over simulations from the prior."""
    names = ", ".join(potential.name for potential in constraints)
    for parent in ancestors(constraints):
        if parent in model.observed_RVs or cut.get(parent):
            raise ValueError(
                f"The Potential {names} cannot be renormalised as a prior, because "
                f"{parent.name} is observed or already restricted by a transform."
            )
    draw = _drawer(pt.add(*(potential.sum() for potential in constraints)), rng, mode="NUMBA")
    log_weights = np.empty(0)
    for count in (20_000, 80_000, 400_000):
        log_weights = np.append(log_weights, [draw() for _ in range(count)])
        log, error, _ = average_weights(log_weights)
        if error <= 2 * _TARGET_ERROR:
            break
    if not error <= _MAX_ERROR or pareto_k(log_weights) > 0.7:
        raise ValueError(
            f"The mass of the prior under the Potential {names} cannot be measured: too few "
            "simulations from the prior carry it. Build the constraint into the prior instead."
        )
    return log, error


def _drawer(
    graph: Any, rng: np.random.Generator, mode: str = "FAST_COMPILE"
) -> Callable[[], Array]:
    function = pm.compile([], graph, random_seed=int(rng.integers(2**31)), mode=mode)
    return np.errstate(all="ignore")(lambda: function())
