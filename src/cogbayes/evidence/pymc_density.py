"""A PyMC model as a plain log-density, and its draws as a plain array."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.distributions.transforms import CircularTransform
from pytensor.compile.mode import Mode
from pytensor.graph import rewrite_graph, vectorize_graph
from pytensor.graph.replace import clone_replace
from pytensor.graph.traversal import ancestors

from cogbayes._types import Array
from cogbayes.diagnostics import element_names
from cogbayes.evidence.results import fingerprint

_NUMPY = Mode(linker="py", optimizer=None)
_SECONDS_PER_POINT = 1.5e-4  # slower than this, compiling pays for itself
_MAX_CELLS = 500_000  # points times observations in one NumPy call


def evaluate(outputs: Any) -> Any:
    """Compute small graphs with NumPy, without waiting for a compiler."""
    return pytensor.function([], outputs, mode=_NUMPY)()


class ModelDensity:
    """Translate between a model's named variables and one unconstrained vector."""

    def __init__(self, model: pm.Model) -> None:
        self.model = model
        self._log_density: _RowFunction | None = None

    def read(self, idata: Any) -> tuple[Array, list[str], Callable[[Array], Array]]:
        """Return unconstrained chains, the names of their columns, and their log-density."""
        model = self.model
        draws = [_draws_of(variable, idata) for variable in model.free_RVs]
        chains, length = draws[0].shape[:2]
        natural = np.hstack([each.reshape(chains * length, -1) for each in draws])

        vector = pt.dvector()
        forward = [_unconstrained(model, variable) for variable in model.free_RVs]
        forward = _from_vector(forward, model.free_RVs, [d.shape[2:] for d in draws], vector)
        shapes = [f.shape for f in pytensor.function([vector], forward, mode=_NUMPY)(natural[0])]
        joined = pt.concatenate([each.ravel() for each in forward])
        points = _RowFunction(vector, joined, natural.shape[1])(natural)

        names = [
            element
            for variable, shape in zip(model.free_RVs, shapes, strict=True)
            for element in element_names(variable.name, [range(n) for n in shape])
        ]
        if not (finite := np.isfinite(points).all(axis=0)).all():
            raise ValueError(
                f"Some draws of {names[finite.argmin()]} are missing, or lie on or beyond "
                "the edge of its support. Check that idata comes from this model."
            )
        if self._log_density is None:
            values = [model.rvs_to_values[variable] for variable in model.free_RVs]
            [logp] = _from_vector([_log_posterior(model)], values, shapes, vector)
            cells = len(names) + sum(part.size for part in _observations(model))
            self._log_density = _RowFunction(vector, logp, cells)
        return points.reshape(chains, length, -1), names, self._finite_log_density

    def _finite_log_density(self, points: Array) -> Array:
        assert self._log_density is not None
        values = self._log_density(points)
        # Some densities, such as LKJCholeskyCov's, overflow upwards far in the tails.
        return np.where(np.isfinite(values), values, -np.inf)


def fixed_log_likelihood(model: pm.Model) -> float:
    """Return the log-likelihood of a model without parameters."""
    log = float(evaluate(_simplify(model.logp())))
    if not np.isfinite(log):
        raise ValueError("The data are impossible under this model: its evidence is zero.")
    return log


def parents(model: pm.Model, graphs: Sequence[Any]) -> list[str]:
    """Name the model's random variables on which the graphs directly depend."""
    found = set(ancestors(graphs, blockers=model.basic_RVs))
    return [variable.name for variable in model.basic_RVs if variable in found]


def data_id(model: pm.Model) -> str | None:
    """Return the fingerprint of the model's observations."""
    return fingerprint(*_observations(model))


class _RowFunction:
    """Apply a graph of one vector to every row of a matrix.

    Most graphs can be vectorised and run by NumPy at once. The others, and those that
    prove slow, are compiled with Numba, which takes a few seconds.
    """

    def __init__(self, vector: Any, output: Any, cells: int) -> None:
        self._vector, self._output = vector, _simplify(output)
        self._batch = max(1, _MAX_CELLS // cells)
        self._seconds, self._rows = 0.0, 0
        matrix = pt.dmatrix()
        try:
            batched = vectorize_graph(self._output, {vector: matrix})
            self._apply = pytensor.function([matrix], batched, mode=_NUMPY)
        except (NotImplementedError, TypeError, ValueError):
            self._compile()

    def __call__(self, rows: Array) -> Array:
        parts, done = [], 0
        while done < len(rows):
            count = min(self._batch, 16 + 4 * self._rows)  # the first batches test the speed
            started = time.process_time()
            with np.errstate(all="ignore"):
                parts.append(self._apply(rows[done : done + count]))
            self._seconds += time.process_time() - started
            self._rows += len(parts[-1])
            done += count
            if self._seconds > 0.3 + self._rows * _SECONDS_PER_POINT:
                self._compile()
        return np.concatenate(parts)

    def _compile(self) -> None:
        function = pytensor.function([self._vector], self._output, mode="NUMBA", trust_input=True)
        self._apply = lambda rows: np.array([function(row) for row in np.ascontiguousarray(rows)])
        self._seconds = -np.inf  # there is nothing faster to switch to


def _simplify(graph: Any) -> Any:
    """Make a graph numerically stable, and let invalid parameters give -inf."""
    rewrites = [
        "canonicalize",
        "local_check_parameter_to_ninf_switch",
        "stabilize",
    ]
    return rewrite_graph(clone_replace(graph), include=rewrites)  # rewriting works in place


def _draws_of(variable: Any, idata: Any) -> Array:
    try:
        draws = idata["posterior"][variable.name]
    except (KeyError, TypeError, IndexError):
        raise ValueError(
            f"idata has no posterior draws of {variable.name}. Pass what pm.sample "
            "returned for this model, with every free variable kept."
        ) from None
    values = np.asarray(draws.transpose("chain", "draw", ...).values, dtype=float)
    if values.shape[2:] != (shape := tuple(map(int, evaluate([*variable.shape])))):
        raise ValueError(
            f"{variable.name} has shape {shape} in the model but {values.shape[2:]} in "
            "idata. Pass what pm.sample returned for this model."
        )
    return values


def _unconstrained(model: pm.Model, variable: Any) -> Any:
    transform = model.rvs_to_transforms[variable]
    return variable if transform is None else transform.forward(variable, *variable.owner.inputs)


def _log_posterior(model: pm.Model) -> Any:
    logp = model.logp()
    for variable in model.free_RVs:
        if isinstance(model.rvs_to_transforms[variable], CircularTransform):
            # PyMC repeats an angle's density along the whole line. Keep one turn.
            within = pt.all(pt.abs(model.rvs_to_values[variable]) <= np.pi)
            logp = pt.switch(within, logp, -np.inf)
    return logp


def _from_vector(
    outputs: list[Any], inputs: Sequence[Any], shapes: Sequence[tuple[int, ...]], vector: Any
) -> list[Any]:
    """Rewrite graphs to take their inputs from consecutive slices of one vector."""
    pieces, start = {}, 0
    for variable, shape in zip(inputs, shapes, strict=True):
        stop = start + int(np.prod(shape))
        piece = vector[start:stop].reshape(shape) if shape else vector[start]
        pieces[variable] = variable.type.filter_variable(piece.astype(variable.dtype))
        start = stop
    return clone_replace(outputs, pieces)


def _observations(model: pm.Model) -> list[Array]:
    return evaluate(
        [pt.as_tensor(model.rvs_to_values[variable]) for variable in model.observed_RVs]
    )
