"""Whole episodes of polynomial policies on a built-in plant, compiled.

Every inner loop runs over the lanes, so that it becomes vector instructions.
"""

import functools
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from controllers.policies import Floats, ends
from controllers.policies.sensing import Sensing, next_input
from controllers.tasks.compiled import jit
from controllers.tasks.physics import ACTION, BONUS, DONE, REWARD, Physics, clip, compilable
from controllers.tasks.plant_task import PlantTask
from controllers.training.families import Polynomials, Terms, middle_and_reach

LANES = 64
compilable(next_input)


class _Layout(NamedTuple):
    """The terms are a tree: each node is its parent times one basis polynomial."""

    count_limits: Any  # [2, reading]
    mixes: Any  # [reading, input]; empty without sensors
    rules: Any  # [5, input]
    low: Any
    high: Any
    nodes: Any  # [node, 3]: the parent, the input and the degree
    has_children: Any
    degree: int
    middle: float
    reach: float  # 0 for a discrete policy


def _as_tree(terms: Terms) -> tuple[Any, Any]:
    """The nodes, and the node that each term is."""
    products: dict[tuple[tuple[int, int], ...], int] = {(): 0}
    factors, places = [(0, 0, 0)], []
    for term in terms.tolist():
        path: tuple[tuple[int, int], ...] = ()
        for factor in ((axis, degree) for axis, degree in enumerate(term) if degree):
            earlier, path = products[path], (*path, factor)
            if path not in products:
                products[path] = len(factors)
                factors.append((earlier, *factor))
        places.append(products[path])
    return np.array(factors, dtype=np.uint32), np.array(places, dtype=np.uint32)


@compilable
def _sense(
    layout: Any, counts: Any, mix: Any, last_mix: Any, inputs: Any, started: float, lanes: Any
) -> None:
    rules = layout.rules
    for k in range(len(inputs)):
        for i in lanes:
            mix[i] = 0
        for sensor in range(len(counts)):
            weight = layout.mixes[sensor, k]
            low, high = layout.count_limits[0, sensor], layout.count_limits[1, sensor]
            for i in lanes:
                mix[i] += weight * clip(counts[sensor, i], low, high)
        rule = rules[0, k], rules[1, k], rules[2, k], rules[3, k], rules[4, k]
        for i in lanes:
            inputs[k, i] = next_input(mix[i], last_mix[k, i], inputs[k, i], started, rule)
            last_mix[k, i] = mix[i]


@compilable
def _fill_bases(layout: Any, inputs: Any, bases: Any, lanes: Any) -> None:
    for k in range(len(inputs)):
        low, scale = layout.low[k], 2 / (layout.high[k] - layout.low[k])
        for i in lanes:
            bases[k, 1, i] = clip((inputs[k, i] - low) * scale - 1, -1, 1)
        for degree in range(2, layout.degree + 1):
            for i in lanes:
                twice = 2 * bases[k, 1, i] * bases[k, degree - 1, i]
                bases[k, degree, i] = twice - bases[k, degree - 2, i]


@compilable
def _evaluate(layout: Any, coefficients: Any, bases: Any, sums: Any, lanes: Any) -> None:
    """From the leaves in, which leaves the row's value in sums[0]."""
    for node in range(len(coefficients)):
        if layout.has_children[node]:
            for i in lanes:
                sums[node, i] = coefficients[node]
    for node in range(len(coefficients) - 1, 0, -1):
        parent, axis, degree = layout.nodes[node, 0], layout.nodes[node, 1], layout.nodes[node, 2]
        coefficient = coefficients[node]
        if layout.has_children[node]:
            for i in lanes:
                sums[parent, i] += sums[node, i] * bases[axis, degree, i]
        else:
            for i in lanes:
                sums[parent, i] += coefficient * bases[axis, degree, i]


@compilable
def _act(layout: Any, rows: Any, bases: Any, sums: Any, best: Any, action: Any, lanes: Any) -> None:
    for row in range(len(rows)):
        _evaluate(layout, rows[row], bases, sums, lanes)
        for i in lanes:
            if layout.reach:
                action[i] = layout.middle + layout.reach * clip(sums[0, i], -1, 1)
            elif row == 0 or sums[0, i] > best[i]:
                action[i], best[i] = row, sums[0, i]


@compilable
def _collect(state: Any, alive: Any, totals: Any, lanes: Any) -> int:
    """Gives how many episodes took this step."""
    going = 0
    for i in lanes:
        going += alive[i] > 0
        reward, bonus = state[REWARD, i], state[BONUS, i]
        totals[0, i] += reward if alive[i] > 0 else 0.0
        totals[1, i] += bonus if alive[i] > 0 else 0.0
        alive[i] = 0.0 if state[DONE, i] > 0 else alive[i]
    return going


@functools.cache
def _compiled(physics: Physics) -> Any:
    observe, step, reading_count = physics.observe, physics.step, physics.readings

    def play(layout: Any, candidates: Any, starts: Any, signals: Any, totals: Any) -> int:
        # Only with rows of a fixed length can the compiler see that they do not overlap.
        width, state = len(layout.low), np.empty((starts.shape[1], LANES))
        readings = np.zeros((reading_count, LANES))
        inputs, last_mix = np.zeros((width, LANES)), np.zeros((width, LANES))
        bases = np.ones((width, layout.degree + 1, LANES))
        sums = np.zeros((len(layout.nodes), LANES))
        mix, best, alive = np.zeros(LANES), np.zeros(LANES), np.zeros(LANES)
        lanes, steps = range(np.uint64(starts.shape[2])), 0  # unsigned, so that no index can wrap
        for n, rows in enumerate(candidates):
            for row in range(len(state)):
                for i in lanes:
                    state[row, i], alive[i] = starts[n, row, i], 1
            for time in range(len(signals) - 1):
                observe(state, signals[time], readings, lanes)
                if layout.mixes.size:
                    _sense(layout, readings, mix, last_mix, inputs, 1.0 if time else 0.0, lanes)
                    _fill_bases(layout, inputs, bases, lanes)
                else:
                    _fill_bases(layout, readings, bases, lanes)
                _act(layout, rows, bases, sums, best, state[ACTION], lanes)
                step(state, signals[time + 1], lanes)
                going = _collect(state, alive, totals[n], lanes)
                if not going:
                    break
                steps += going
        return steps

    return jit(play)


@functools.cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count())


class FastRollouts:
    def __init__(self, task: PlantTask, family: Polynomials) -> None:
        frame = family.frame
        self._play, self._rows = _compiled(task.physics), frame.rows
        sensing = [np.zeros((0, 0))] * 3
        if frame.sensors:
            rule, order = Sensing(frame.sensors, frame.inputs, 0), np.argsort(task.reading_order)
            sensing = [rule.count_limits[:, order], rule.mixes[order], rule.rules]
        middle, reach = (float(each[0]) for each in middle_and_reach(frame))
        limits, mixes, rules, low, high = (
            np.ascontiguousarray(each, dtype=float) for each in (*sensing, *ends(frame.inputs))
        )
        degree, reach = max(int(family.terms.max()), 1), 0.0 if frame.actions else reach
        nodes, self._places = _as_tree(family.terms)
        has_children = np.isin(np.arange(len(nodes)), nodes[:, 0])
        self._layout = _Layout(
            limits, mixes, rules, low, high, nodes, has_children, degree, middle, reach
        )

    def __call__(self, vectors: Floats, states: Floats, signals: Floats) -> tuple[Floats, int]:
        """The returns and the bonuses, each [candidate, episode], and the steps taken."""
        rows = np.zeros((len(vectors), self._rows, len(self._layout.nodes)))
        rows[..., self._places] = vectors.reshape(len(vectors), self._rows, -1)
        totals = np.zeros((len(states), 2, states.shape[2]))

        def play(share: slice, block: slice) -> int:
            """One call, as a thread needs Python's lock between two."""
            starts, outside, sums = (
                each.copy()
                for each in (states[share, :, block], signals[..., block], totals[share, :, block])
            )
            steps = self._play(self._layout, rows[share], starts, outside, sums)
            totals[share, :, block] = sums
            return steps

        size = -(-len(vectors) // (os.cpu_count() or 1))
        jobs = [
            _threads().submit(play, slice(n, n + size), slice(first, first + LANES))
            for n in range(0, len(vectors), size)
            for first in range(0, states.shape[2], LANES)
        ]
        steps = sum(job.result() for job in jobs)
        return totals.swapaxes(0, 1), steps
