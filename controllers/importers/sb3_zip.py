"""What a Stable-Baselines3 zip holds."""

import base64
import io
import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from controllers.errors import BadInput
from controllers.importers.archives import Archive
from controllers.importers.inert_pickle import Named, as_array, read_pickle
from controllers.importers.torch_file import StateDict
from controllers.policies import Floats


@dataclass(frozen=True)
class Space:
    """A Box, flattened; a Dict of them, joined in the order of `keys`; or `choices` actions."""

    low: Floats
    high: Floats
    keys: tuple[str, ...] = ()
    choices: int = 0


@dataclass(frozen=True)
class Agent:
    module: str  # of its policy class
    options: dict[str, Any]  # its policy_kwargs, with each class as its printed name
    observations: Space
    actions: Space
    weights: StateDict
    saw_raw_observations_apart: bool


def read_agent(content: bytes) -> Agent:
    archive = Archive(content)
    if not {"data", "policy.pth"} <= set(archive.names):
        raise BadInput("it is not a Stable-Baselines3 save: it lacks 'data' or 'policy.pth'")
    data = json.loads(archive.read("data"))
    return Agent(
        str(data["policy_class"].get("__module__")),
        {key: value for key, value in data["policy_kwargs"].items() if not key.startswith(":")},
        _space(_unpacked(data["observation_space"]), "observations"),
        _space(_unpacked(data["action_space"]), "actions"),
        StateDict(archive.read("policy.pth")),
        data.get("_last_original_obs") is not None,
    )


def _unpacked(entry: dict[str, str]) -> Named:
    """The readable copy beside the pickle is rounded, and elides long arrays."""
    return read_pickle(io.BytesIO(base64.b64decode(entry[":serialized:"])))


def _space(space: Named, what: str) -> Space:
    if space.is_a("Box"):
        low, high = as_array(space.state["low"]), as_array(space.state["high"])
        if low.ndim > 2:
            raise BadInput(f"its {what} are images, of shape {low.shape}, which are not supported")
        return Space(low.ravel(), high.ravel())
    if space.is_a("Discrete") and what == "actions":
        if as_array(space.state.get("start", 0)):
            raise BadInput("its Discrete actions do not start at 0, which is not supported")
        return Space(np.zeros(0), np.zeros(0), choices=int(as_array(space.state["n"])))
    if space.is_a("Dict") and what == "observations":
        parts = {key: _space(part, "Dict's parts") for key, part in space.state["spaces"].items()}
        low, high = (
            np.concatenate(end)
            for end in zip(*((p.low, p.high) for p in parts.values()), strict=True)
        )
        return Space(low, high, tuple(parts))
    raise BadInput(f"its {what} are {space.name.rpartition('.')[2]}, which is not supported")
