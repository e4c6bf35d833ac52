"""Finding and reading the VecNormalize statistics that an agent was trained behind."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from controllers.errors import BadInput
from controllers.files import read_bytes
from controllers.importers.inert_pickle import Named, as_array, read_pickle
from controllers.importers.sb3_actor import is_on_policy
from controllers.importers.sb3_zip import Agent
from controllers.policies import Floats

_NAMES = ("vecnormalize.pkl", "vec_normalize.pkl")
_WRAPPERS = ("env_wrapper", "vec_env_wrapper", "frame_stack")
_LARGEST_CONFIG = 2**20


@dataclass(frozen=True)
class Normaliser:
    mean: Floats
    deviation: Floats
    clip: Floats
    path: Path


def normaliser_for(agent: Agent, path: Path, chosen: str | None) -> Normaliser | None:
    """`chosen` is a file, or "none" to say that the agent saw its observations as they are."""
    folder = _zoo_folder(path)
    config = _config(folder / "config.yml") if folder else {}
    for key in _WRAPPERS:
        if config.get(key) not in (None, "", "null", "1", []):
            raise BadInput(
                f"its config.yml has {key}: {config[key]!s:.100}, which is not supported"
            )
    if chosen is not None:
        return None if chosen.lower() == "none" else _read(Path(chosen), agent)

    found = [p for name in _NAMES if (p := (folder or path.parent) / name).is_file()]
    if found and (folder or len(list(path.parent.glob("*.zip"))) == 1):
        return _read(found[0], agent)
    setting = str(config.get("normalize", "false")).lower()
    spared = setting in ("false", "null") or "norm_obs=false" in _squeezed(setting)
    if found:
        cause = f"{found[0]} may be this agent's or another's"
    elif not spared:
        cause = f"its config.yml says that it needs a normaliser, but {folder} has no {_NAMES[0]}"
    elif not config and is_on_policy(agent) and agent.saw_raw_observations_apart:
        cause = f"it was trained behind VecNormalize, but no {_NAMES[0]} is beside it"
    else:
        return None
    raise BadInput(
        f"{cause}.\nGive the file with --normalizer FILE, or --normalizer none if its "
        "observations were not normalised"
    )


def _squeezed(setting: str) -> str:
    return "".join(c for c in setting if c not in " '\"").replace(":", "=")


def _zoo_folder(path: Path) -> Path | None:
    """The Zoo keeps a run's files in a folder beside its zips; its uploads have them together."""
    if (named := path.with_suffix("")).is_dir():
        return named
    configs = list(path.parent.glob("*/config.yml"))
    if len(configs) == 1 and (path.stem == "best_model" or path.stem.startswith("rl_model")):
        return configs[0].parent
    uploaded = all((path.parent / name).is_file() for name in ("config.yml", "args.yml"))
    return path.parent if uploaded else None


def _config(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    try:
        text = read_bytes(path, _LARGEST_CONFIG)
        if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):
            raise BadInput(f"{path} uses YAML aliases, which are not supported")
        # BaseLoader makes only strings, lists and dicts, whatever the tags say.
        document = yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise BadInput(f"{path} is not valid YAML: {error}") from None
    return document if isinstance(document, dict) else dict(document[0])


def _read(path: Path, agent: Agent) -> Normaliser | None:
    try:
        wrapper = read_pickle(io.BytesIO(read_bytes(path)))
    except BadInput as error:
        raise BadInput(f"{path.name}: {error}") from None
    if not isinstance(wrapper, Named) or not wrapper.is_a("VecNormalize"):
        raise BadInput(f"{path} is not a saved VecNormalize")
    state = wrapper.state
    if not state["norm_obs"]:
        return None
    statistics, keys = state["obs_rms"], agent.observations.keys
    if keys and set(keys) != set(statistics):
        raise BadInput(
            f"{path} normalises only some of the observation's keys, which is not supported"
        )
    parts = [statistics[key] for key in keys] or [statistics]
    mean, variance = (
        np.concatenate([as_array(part.state[key]).ravel() for part in parts])
        for key in ("mean", "var")
    )
    if len(mean) != len(agent.observations.low):
        raise BadInput(f"{path} is for {len(mean)} observations, not {len(agent.observations.low)}")
    deviation = np.sqrt(variance + as_array(state["epsilon"]))
    return Normaliser(mean, deviation, as_array(state["clip_obs"]), path)
