"""A Stable-Baselines3 or sb3-contrib agent as a policy."""

import dataclasses
import math
import warnings
from pathlib import Path

import numpy as np

from controllers.errors import BadInput, PolicyWarning
from controllers.files import read_bytes
from controllers.importers.archives import MAX_ARCHIVE_BYTES
from controllers.importers.framing import framed, results_frame, task_of
from controllers.importers.network import Network
from controllers.importers.normaliser import normaliser_for
from controllers.importers.options import ImportOptions
from controllers.importers.sb3_actor import CHEBYSHEV_MODULE, chebyshev_actor, read_actor
from controllers.importers.sb3_zip import Agent, read_agent
from controllers.policies import Input, Output, Policy, Source, ends
from controllers.tasks.aero2.frames import PITCH, SENSORS, TARGET, VOLTAGE
from controllers.tasks.aero2.rig import MOST_VOLTS
from controllers.tasks.aero2.task import Aero2Pitch
from controllers.tasks.ranges import numbered, with_ranges
from controllers.tasks.registry import is_built_in
from controllers.tasks.task import Frame

OPTIONS = ("task", "ranges", "period", "normalizer", "preset")
_AERO_ENVS_KEYS = ("pitch", "target", "velocity")
# What aero-envs divides each by. Its velocity is the last pitch less this one.
_AERO_ENVS_DIVISORS = np.array([math.pi / 2, math.pi / 2, -0.24408247])


def import_agent(path: Path, options: ImportOptions) -> Policy:
    agent = read_agent(read_bytes(path, MAX_ARCHIVE_BYTES))
    space = agent.observations
    normaliser = normaliser_for(agent, path, options.normalizer)
    network = Network(len(space.low))
    if options.preset is not None:
        _check_preset(agent, options)
        network.scale(1 / _AERO_ENVS_DIVISORS, 0.0)
    if normaliser:
        network.scale(1 / normaliser.deviation, -normaliser.mean / normaliser.deviation)
        network.clip(-normaliser.clip, normaliser.clip)

    if options.preset is not None:
        read_actor(agent, network)
        policy = _for_aero_envs(network, options)
    else:
        if space.keys == _AERO_ENVS_KEYS:
            advice = "its observations are those of aero-envs; for the rig, add --preset aero-envs"
            warnings.warn(advice, PolicyWarning, stacklevel=2)
        if options.task is None and is_built_in(path.stem):
            options = dataclasses.replace(options, task=path.stem)
        policy = _for_its_own_spaces(agent, network, options, normalised=bool(normaliser))
    behind = f", behind {normaliser.path.name}" if normaliser else ""
    notes = f"The deterministic action of {path.name}{behind}. {policy.notes}"
    return dataclasses.replace(policy, notes=notes)


def _for_its_own_spaces(
    agent: Agent, network: Network, options: ImportOptions, normalised: bool
) -> Policy:
    space, actions = agent.observations, agent.actions
    task = task_of(options, len(space.low))
    if isinstance(task, Aero2Pitch) and not np.allclose(
        [space.low, space.high], ends(task.frame.inputs)
    ):
        raise BadInput(
            f"its observations are not those of {task.id} at a period of {task.period:g} s.\n"
            "Give its --period, or --preset aero-envs if it was trained there"
        )
    own = Frame(
        (),
        numbered(Output, "u", actions.low, actions.high),
        tuple(f"action{k}" for k in range(min(actions.choices, 1000))),
    )
    results = results_frame(options, task, own.rows, own)
    if agent.module != CHEBYSHEV_MODULE:
        read_actor(agent, network)
        return framed(network.policy, (space.low, space.high), results, task, options)

    if normalised or options.ranges:
        raise BadInput(
            "a ChebyshevPolicy has its own ranges, and takes no others and no normaliser"
        )
    tensor, low, high = chebyshev_actor(agent)
    return framed(
        lambda frame: Policy.chebyshev(tensor, **frame.keys), (low, high), results, task, options
    )


def _check_preset(agent: Agent, options: ImportOptions) -> None:
    if str(options.preset).lower() != "aero-envs":
        raise BadInput(f"unknown preset {options.preset!r}; the only one is aero-envs")
    space, actions = agent.observations, agent.actions
    if len(space.low) != 3 or space.keys not in ((), _AERO_ENVS_KEYS) or len(actions.low) != 1:
        raise BadInput(
            f"an aero-envs agent observes {', '.join(_AERO_ENVS_KEYS)}, and has one action"
        )
    if not np.allclose(np.abs([*space.low, *space.high, *actions.low, *actions.high]), 1):
        raise BadInput("the aero-envs preset is for normalised observations and actions")
    if options.period not in (None, 0.1):
        raise BadInput("the aero-envs preset is for that environment's period of 0.1 s")


def _for_aero_envs(network: Network, options: ImportOptions) -> Policy:
    network.scale(MOST_VOLTS, 0.0)
    pitch, target, change = np.abs(_AERO_ENVS_DIVISORS).tolist()
    inputs: tuple[Input, ...] = (
        Input("pitch", -pitch, pitch, "rad", Source("value", PITCH)),
        Input("target", -target, target, "rad", Source("value", TARGET)),
        Input("pitch_change", -change, change, "rad", Source("change", PITCH)),
    )
    inputs = with_ranges(inputs, options.ranges or [None] * 3)
    outputs = with_ranges([VOLTAGE], [(-MOST_VOLTS, MOST_VOLTS)])
    policy = network.policy(Frame(inputs, outputs, sensors=SENSORS, period=0.1))
    notes = "With the order, scaling and reversed velocity of aero-envs."
    return dataclasses.replace(policy, task=Aero2Pitch.id, notes=notes)
