"""Limited-memory BFGS on the weights that a network has (Nocedal and Wright, algorithm 7.5)."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from distevo.compiled import inline, kernel, step
from distevo.network.gradient import Tape, loss_and_gradient, new_tape
from distevo.network.lanes import LANES, aligned_zeros, load, multiply_add, repeat, store, total
from distevo.network.networks import Floats, Networks, member
from distevo.network.tiled import TiledSet
from distevo.network.units import HAS_BIAS

_MEMORY = 10
_CORNER = 0.02
"""The lasso penalty is rounded off over weights smaller than this, so that it has a gradient."""
_SUFFICIENT_DECREASE = 1e-4
_MOST_BACKTRACKS = 12
_PATIENCE, _LEAST_GAIN = 10, 1e-4
"""It has converged when that many steps together gain less than this share."""


class Penalty(NamedTuple):
    """Added to the mean loss, for each weight w but the biases: lasso |w| + ridge w^2."""

    lasso: float = 0.0
    ridge: float = 0.0


class _Objective(NamedTuple):
    networks: Networks
    gradients: Networks
    hidden_cells: NDArray[np.intp]
    output_cells: NDArray[np.intp]
    is_penalised: Floats
    penalty: Penalty
    tiled: TiledSet
    tape: Tape


# Vectors are arrays of shape (rows, LANES), padded with zeros.
@inline
def _dot(a: Floats, b: Floats) -> float:
    running = repeat(0.0, a)
    for row in range(len(a)):
        running = multiply_add(load(a, row), load(b, row), running)
    return total(running)


@inline
def _combine(into: Floats, a: Floats, factor: float, b: Floats) -> None:
    """into = a + factor b"""
    for row in range(len(a)):
        store(into, row, multiply_add(load(b, row), factor, load(a, row)))


@inline
def _scatter(point: Floats, objective: _Objective) -> None:
    values, n_hidden = point.flat, len(objective.hidden_cells)
    hidden, output = objective.networks.hidden.flat, objective.networks.output.flat
    for index in range(n_hidden):
        hidden[objective.hidden_cells[index]] = values[index]
    for index in range(len(objective.output_cells)):
        output[objective.output_cells[index]] = values[n_hidden + index]


@step
def _evaluate(point: Floats, gradient: Floats, objective: _Objective) -> float:
    """The penalised loss at `point`. Its gradient goes into `gradient`."""
    networks, gradients, hidden_cells, output_cells, is_penalised, penalty, tiled, tape = objective
    _scatter(point, objective)
    network, into = member(networks, 0), member(gradients, 0)
    loss = loss_and_gradient(network, tiled, 0, len(tiled.tiles), np.False_, tape, into)
    weights, derivatives, hidden, output = (
        point.flat,
        gradient.flat,
        into.hidden.flat,
        into.output.flat,
    )
    for index in range(len(hidden_cells)):
        derivatives[index] = hidden[hidden_cells[index]]
    for index in range(len(output_cells)):
        derivatives[len(hidden_cells) + index] = output[output_cells[index]]
    share, cost = 1 / tiled.total_weight, 0.0
    for index in range(len(is_penalised)):
        weight = np.float64(weights[index] * is_penalised[index])
        size = math.sqrt(weight * weight + _CORNER * _CORNER)
        cost += penalty.lasso * (size - _CORNER) + penalty.ridge * weight * weight
        derivatives[index] = share * derivatives[index] + weight * (
            penalty.lasso / size + 2 * penalty.ridge
        )
    return share * loss + cost


@step
def _search_direction(
    into: Floats,
    gradient: Floats,
    s: Floats,
    y: Floats,
    scalars: Floats,
    count: int,
    initial: Floats,
    spare: Floats,
) -> None:
    """The two-loop recursion: minus the inverse Hessian, from `count` pairs (s, y), times
    `gradient`. It starts from the inverse Hessian `initial`, if that has any rows."""
    curvatures, alphas = scalars[0], scalars[1]
    _combine(into, gradient, -2.0, gradient)
    oldest = max(0, count - _MEMORY)
    for age in range(count - 1, oldest - 1, -1):
        slot = age % _MEMORY
        alphas[slot] = _dot(s[slot], into) / curvatures[slot]
        _combine(into, into, -alphas[slot], y[slot])
    last = (count - 1) % _MEMORY
    scaled, scale = into, 1.0
    if len(initial):
        scaled = spare
        scaled[:] = 0
        for index in range(len(initial)):
            _combine(scaled, scaled, into.flat[index], initial[index])  # type: ignore[arg-type]
    elif count:
        scale = curvatures[last] / _dot(y[last], y[last])
    else:
        scale = 1 / max(1.0, 4 * math.sqrt(_dot(gradient, gradient)))
    for row in range(len(into)):
        store(into, row, load(scaled, row) * scale)
    for age in range(oldest, count):
        slot = age % _MEMORY
        _combine(into, into, alphas[slot] - _dot(y[slot], into) / curvatures[slot], s[slot])


@kernel
def _minimise(
    objective: _Objective, vectors: Floats, initial: Floats, n_steps: int, tolerance: float
) -> tuple[float, int]:
    point, gradient, trial, trial_gradient, direction = (
        vectors[0],
        vectors[1],
        vectors[2],
        vectors[3],
        vectors[4],
    )
    s, y = vectors[5 : 5 + _MEMORY], vectors[5 + _MEMORY :]
    scalars = np.zeros((2, _MEMORY), np.float32)
    value = earlier = _evaluate(point, gradient, objective)
    count, evaluations = 0, 1
    for number in range(1, n_steps + 1):
        _search_direction(direction, gradient, s, y, scalars, count, initial, trial)
        length, decrease, reached = 1.0, _dot(direction, gradient), value
        if len(initial) and -decrease < tolerance:
            break
        for _ in range(_MOST_BACKTRACKS):
            _combine(trial, point, length, direction)
            reached, evaluations = _evaluate(trial, trial_gradient, objective), evaluations + 1
            if reached <= value + _SUFFICIENT_DECREASE * length * decrease:
                break
            length *= 0.3
        if not (reached < value and math.isfinite(_dot(trial_gradient, trial_gradient))):
            break
        slot = count % _MEMORY
        _combine(s[slot], trial, -1.0, point)
        _combine(y[slot], trial_gradient, -1.0, gradient)
        scalars[0, slot] = _dot(s[slot], y[slot])
        # Where the loss is not convex, the pairs are dropped.
        count = count + 1 if scalars[0, slot] > 1e-20 else 0
        point, trial, gradient, trial_gradient, value = (
            trial,
            point,
            trial_gradient,
            gradient,
            reached,
        )
        if number % _PATIENCE == 0:
            if earlier - value < max(tolerance, _LEAST_GAIN * abs(value)):
                break
            earlier = value
    _scatter(point, objective)
    return value, evaluations


def free_parameters(network: Networks) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """The parameters of a batch of one: its links, and the biases that it can have."""
    hidden, output = network.hidden[0] != 0, network.output[0] != 0
    hidden[:, 0], output[:, 0] = HAS_BIAS[network.kinds[0]], True
    return hidden, output


def refine(
    network: Networks,
    tiled: TiledSet,
    penalty: Penalty,
    n_steps: int,
    tolerance: float = 0.0,
    inverse_hessian: Floats | None = None,
) -> tuple[float, int]:
    """Improve a batch of one in place. Returns its penalised loss, and the evaluations spent.

    It stops once it expects to gain less than `tolerance`. An estimate of the inverse Hessian in
    the `free_parameters` saves most of the steps.
    """
    hidden_cells, output_cells = map(np.flatnonzero, free_parameters(network))
    sources = np.concatenate(
        [hidden_cells % network.hidden.shape[2], output_cells % network.output.shape[2]]
    )
    vectors = aligned_zeros((5 + 2 * _MEMORY, -(-len(sources) // LANES), LANES), np.float32)
    start = np.concatenate([network.hidden.take(hidden_cells), network.output.take(output_cells)])
    vectors[0].reshape(-1)[: len(start)] = start
    gradients, is_penalised = network.astype(np.float32), (sources > 0).astype(np.float32)
    cells = hidden_cells, output_cells, is_penalised
    objective = _Objective(network, gradients, *cells, penalty, tiled, new_tape(network))
    n_rows = 0 if inverse_hessian is None else len(start)
    initial = np.zeros((n_rows, *vectors.shape[1:]), np.float32)
    initial.reshape(n_rows, vectors[0].size)[:, :n_rows] = (
        0 if inverse_hessian is None else inverse_hessian
    )
    return _minimise(objective, vectors, initial, n_steps, tolerance)
