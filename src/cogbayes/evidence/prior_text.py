"""A PyMC model's priors in words, so that a result can say what it assumed."""

from typing import Any

import numpy as np
import pymc as pm

from cogbayes.evidence.pymc_density import evaluate, parents

# PyMC stores these differently from how they are usually written, so they get labels.
_LABELS = {
    "Exponential": ("scale=",),
    "Gamma": ("shape=", "scale="),
    "HalfNormal": ("loc=", "sigma="),
    "Triangular": ("lower=", "c=", "upper="),
}
_NAMES = {"_lkjcholeskycov": "LKJCholeskyCov", "LKJCorrRV": "LKJCorr"}


def describe_priors(model: pm.Model) -> tuple[str, ...]:
    """Write out each prior, as in ``beta ~ Normal(0, 5)``."""
    return tuple(f"{each.name} ~ {_distribution(model, each)}" for each in model.free_RVs)


def _distribution(model: pm.Model, variable: Any) -> str:
    op = variable.owner.op
    name = _NAMES.get(op._print_name[0], op._print_name[0])
    arguments = [
        _argument(model, each)
        for each in op.dist_params(variable.owner)
        if hasattr(each.type, "ndim")  # not a random number generator
    ]
    labels = _LABELS.get(name, [""] * len(arguments))
    return f"{name}({', '.join(map(str.__add__, labels, arguments))})"


def _argument(model: pm.Model, argument: Any) -> str:
    while argument.owner and type(argument.owner.op).__name__ == "DimShuffle":
        argument = argument.owner.inputs[0]  # only broadcasting
    if argument in model.basic_RVs:
        return argument.name
    if argument.owner and hasattr(argument.owner.op, "dist_params"):
        return _distribution(model, argument)
    if names := parents(model, [argument]):
        return f"f({', '.join(names)})"
    values = np.ravel(evaluate(argument))
    if np.unique(values).size == 1:
        return f"{values[0]:.4g}"
    return f"[{', '.join([f'{each:.4g}' for each in values[:4]] + ['...'] * (values.size > 4))}]"
