"""How long each command and Python call takes, on usual inputs and on far larger ones."""

import argparse
import contextlib
import functools
import json
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import export_policy as ep
from benchmarks.reporting import publish, table, this_computer

_COMMANDS = """
export-policy --help
hil run --help
export-policy cartpole --mcu cortex-m0
export-policy pendulum --mcu avr
export-policy aero2-pitch --target arduino
export-policy tensor-4096.json --mcu cortex-m0
export-policy linear-400x20.json --mcu cortex-m0
export-policy network-64.json --mcu cortex-m4
export-policy network-256.json --mcu cortex-m4
train-policy CartPole-v1 -o trained.json
eval-policy cartpole
eval-policy mountain-car
eval-policy aero2-pitch
flash-policy aero2-pitch --board uno --build-only
hil run aero2-pitch
hil run aero2-pitch --profile long.csv
hil run aero2-pitch --board uno
hil run aero2-pitch --board uno --plant spi
hil run aero2-pitch --board nucleo-f401re
hil run aero2-pitch --board microbit-v1
hil identify runs/001 -o rig.json
demo-policy
"""
_SLOW_S = 5


def _make_inputs() -> None:
    rng = np.random.default_rng(0)

    def keys(inputs: int, outputs: int) -> dict[str, Any]:
        return {
            "inputs": [ep.Input(f"x{n}", -1, 2) for n in range(inputs)],
            "outputs": [ep.Output(f"u{n}", -1, 1) for n in range(outputs)],
        }

    ep.Policy.chebyshev(rng.normal(size=(1, 8, 8, 8, 8)) / 64, **keys(4, 1)).save(
        "tensor-4096.json"
    )
    ep.Policy.linear(rng.normal(size=(20, 400)) / 40, **keys(400, 20)).save("linear-400x20.json")
    for units in (64, 256):
        shapes = ((units, 4), (units, units), (1, units))
        layers = [
            {"weights": rng.normal(size=s) / s[1] ** 0.5, "activation": a}
            for s, a in zip(shapes, ("relu", "relu", "tanh"), strict=True)
        ]
        ep.Policy.mlp(layers, **keys(4, 1)).save(f"network-{units}.json")
    times = np.arange(0, 800, 0.01)
    np.savetxt(
        "long.csv", np.c_[times, 30 * np.sin(times / 5)], "%.4f", ",", header="time_s,target_deg"
    )
    np.save("gain.npy", [60.0, 45, 17])


def _seconds(action: Callable[[], object]) -> str:
    times: list[float] = []
    while len(times) < 3 and (len(times) < 2 or times[-1] < _SLOW_S):
        began = time.perf_counter()
        action()
        times.append(time.perf_counter() - began)
    return f"{statistics.median_low(times):.3g}"


def _run(line: str) -> None:
    program, *words = shlex.split(line)
    subprocess.run(
        [Path(sys.executable).with_name(program), *words], check=True, capture_output=True
    )


def _real_time() -> list[list[object]]:
    rig = "--sign minus --states error,rate,integral --error pitch-target --period 0.002"
    _run(f"hil run gain.npy {rig} --real-time --duration 20 -o fast")
    summary = json.loads(Path("fast/summary.json").read_text(encoding="utf-8"))
    return [[summary["steps"], summary["missed_deadlines"], *summary["latency_us"].values()]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--save", action="store_true", help="rewrite results/wall-time.md")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        _make_inputs()
        policy, rng = ep.load("aero2-pitch"), np.random.default_rng(0)
        many, counts = rng.uniform(-0.1, 0.1, (100_000, 7)), rng.integers(-300, 300, (100_000, 2))
        calls: dict[str, Callable[[], object]] = {
            "load, a 256 by 256 network": lambda: ep.load("network-256.json"),
            "aero2-pitch on one observation": lambda: policy(many[0]),
            "aero2-pitch on 100,000": lambda: policy(many),
            "observe, 100,000 steps of counts": lambda: policy.observe(counts),
            "formula, 4,096 coefficients": lambda: ep.formula("tensor-4096.json"),
            "export, aero2-pitch": lambda: ep.export(policy, "out"),
        }
        sections = [
            "# Wall time",
            "Written by `python -m benchmarks.wall_time --save`; [the "
            "method](../../docs/benchmarks.md). "
            f"{this_computer()}.",
            table(
                ["Command", "Seconds"],
                [
                    [f"`{x}`", _seconds(functools.partial(_run, x))]
                    for x in _COMMANDS.strip().splitlines()
                ],
            ),
            table(["Python", "Seconds"], [[name, _seconds(call)] for name, call in calls.items()]),
            "## 500 Hz on `host`, with `--real-time`",
            table(
                ["Steps", "Missed deadlines", "Latency: median, us", "99th percentile", "Worst"],
                _real_time(),
            ),
        ]
    publish("wall-time", sections, arguments.save)


if __name__ == "__main__":
    main()
