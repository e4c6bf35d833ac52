"""Names and ranges for a model that comes without them."""

import dataclasses
from collections.abc import Callable

import numpy as np

from controllers.errors import BadInput
from controllers.importers.options import ImportOptions
from controllers.policies import Floats, Input, Output, Policy, ends
from controllers.tasks.aero2.frames import INPUT_SETS, rig_frame
from controllers.tasks.aero2.task import Aero2Pitch
from controllers.tasks.ranges import is_bounded, numbered, widened, with_ranges
from controllers.tasks.registry import task_named
from controllers.tasks.sampling import visited
from controllers.tasks.task import Frame, Task

_WIDE = 1e12
_EPISODES = 32


Limits = tuple[Floats, Floats]


def unknown_limits(inputs: int) -> Limits:
    return np.full(inputs, -np.inf), np.full(inputs, np.inf)


def task_of(options: ImportOptions, inputs: int) -> Task | None:
    if options.task is None:
        return None
    task = task_named(options.task, period=options.period)
    if isinstance(task, Aero2Pitch):
        frames = [rig_frame(name, task.period) for name in INPUT_SETS]
        task.frame = next((each for each in frames if len(each.inputs) == inputs), task.frame)
    if len(task.frame.inputs) != inputs:
        raise BadInput(f"it has {inputs} inputs, but {task.id} has {len(task.frame.inputs)}")
    return task


def results_frame(options: ImportOptions, task: Task | None, rows: int, own: Frame | None) -> Frame:
    """The outputs or actions: the user's, else the file's `own` under the task's names."""
    named = task.frame if task and task.frame.rows == rows else None
    if options.actions:
        return Frame((), actions=tuple(options.actions))
    if options.output_ranges:
        own = Frame((), numbered(Output, "u", *np.transpose(options.output_ranges)))
    if own and named and own.outputs and named.outputs:
        return Frame(
            (), with_ranges(named.outputs, [(each.low, each.high) for each in own.outputs])
        )
    if chosen := (named if named and (own is None or (own.actions and named.actions)) else own):
        return Frame((), chosen.outputs, chosen.actions)
    if task:
        raise BadInput(f"it gives {rows} results, but {task.id} takes {task.frame.rows}")
    raise BadInput(
        f"it does not say what its {rows} results are.\n"
        "Give --task, or --output-ranges=LOW:HIGH,... for continuous ones, or --actions NAME,..."
    )


def framed(
    build: Callable[[Frame], Policy],
    limits: Limits,
    results: Frame,
    task: Task | None,
    options: ImportOptions,
) -> Policy:
    """`limits` are what the file says of the inputs. The notes name the source of each range."""
    low, high = limits
    origins = ["the file"] if (known := is_bounded(low, high)).any() else []
    if task and not known.any():
        low, high = task.own_limits
        origins = ["the task"] if (known := is_bounded(low, high)).any() else []
    pairs = [
        (a, b) if ok else (-_WIDE, _WIDE)
        for a, b, ok in zip(low.tolist(), high.tolist(), known, strict=True)
    ]
    base = task.frame if task else Frame(tuple(Input(f"x{k}", 0, 1) for k in range(len(low))))
    inputs = with_ranges(base.inputs, pairs)
    if options.ranges:
        inputs = with_ranges(inputs, options.ranges)
        origins = ["--ranges", *(origins if None in options.ranges else [])]
    frame = dataclasses.replace(
        base, inputs=inputs, outputs=results.outputs, actions=results.actions
    )
    policy = build(frame)

    if not (known := is_bounded(*ends(policy.inputs))).all():
        names = ", ".join(
            each.name for each, ok in zip(policy.inputs, known, strict=True) if not ok
        )
        if task is None:
            raise BadInput(
                f"these inputs have no range: {names}.\n"
                "Give --ranges=LOW:HIGH,... or a --task on which rollouts can find them"
            )
        rng = np.random.default_rng(0)
        seen = [
            visited(policy, task.suited_to(policy), rng, _EPISODES, share) for share in (0, 0.3, 1)
        ]
        found = zip(*(end.tolist() for end in widened(np.concatenate(seen))), strict=True)
        ranges = [None if ok else pair for ok, pair in zip(known, found, strict=True)]
        policy = build(dataclasses.replace(frame, inputs=with_ranges(policy.inputs, ranges)))
        origins.append(f"rollouts on {task.id}, widened to three times their span ({names})")
    notes = f"Input ranges from {' and '.join(origins) or 'the clip of its normaliser'}."
    return dataclasses.replace(policy, notes=notes, task=task.id if task else None)
