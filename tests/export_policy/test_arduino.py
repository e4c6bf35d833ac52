import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import export_policy as ep
from examples import tool
from export_policy.commands.export import main
from hil.emulators.simavr import simavr_board

ARDUINO = Path("/usr/share/arduino/hardware/arduino/avr")
# As the core's platform.txt has them. Debian's avr-gcc lacks DECIMAL_DIG in C++.
FLAGS = "-mmcu=atmega328p -Os -flto -ffunction-sections -fdata-sections"
FLAGS += " -DF_CPU=16000000L -DARDUINO=10819 -DDECIMAL_DIG=9"


def built_sketch(library, folder):
    if not ARDUINO.is_dir():
        raise ep.MissingTool("needs Arduino's AVR core, from arduino-core-avr")
    core, [sketch] = ARDUINO / "cores" / "arduino", library.glob("examples/*/*.ino")
    assert sketch.stem == sketch.parent.name
    (folder / "sketch.cpp").write_text("#include <Arduino.h>\n" + sketch.read_text())
    gcc = [
        tool("avr-gcc"),
        *FLAGS.split(),
        *(f"-I{each}" for each in (core, ARDUINO / "variants/standard", library / "src")),
    ]
    cpp, strict = (
        ["-std=gnu++11", "-fno-exceptions", "-fno-threadsafe-statics"],
        ["-Wall", "-Wextra", "-Werror"],
    )
    used = [
        core / f"{name}.cpp"
        for name in ("main", "HardwareSerial", "HardwareSerial0", "Print", "abi")
    ]
    for step in (
        [*gcc, "-c", *cpp, *used],
        [*gcc, "-c", *cpp, *strict, "sketch.cpp"],
        [*gcc, "-c", "-std=gnu11", core / "wiring.c", core / "hooks.c"],
        [*gcc, "-c", "-std=gnu11", *strict, *library.glob("src/*.c")],
    ):
        subprocess.run(step, cwd=folder, check=True)
    subprocess.run(
        [*gcc, *folder.glob("*.o"), "-Wl,--gc-sections", "-lm", "-o", "a.elf"],
        cwd=folder,
        check=True,
    )
    subprocess.run([tool("avr-objcopy"), "-O", "binary", "a.elf", "a.bin"], cwd=folder, check=True)
    return (folder / "a.bin").read_bytes()


@pytest.mark.parametrize("policy", ["cartpole", "mountain-car", "aero2-pitch"])
def test_the_librarys_sketch_runs_on_an_uno(policy, command, tmp_path):
    assert (
        command(main, policy, "--target", "arduino", "--name", "Mine", "-o", tmp_path / "out")[0]
        == 0
    )
    with zipfile.ZipFile(tmp_path / "out" / "Mine.zip") as archive:
        archive.extractall(tmp_path / "libraries")
    library = tmp_path / "libraries" / "Mine"
    properties = dict(
        line.split("=") for line in (library / "library.properties").read_text().splitlines()[1:]
    )
    assert {"name", "version", "author", "maintainer", "sentence", "paragraph", "url"} <= set(
        properties
    )
    with simavr_board("atmega328p", built_sketch(library, tmp_path)) as board:
        first, *rest = board.read(0.55).decode().split("\r\n")
    assert first.endswith("check passed")
    assert len([float(line) for line in rest[:-1]]) == 5
    assert ep.load(tmp_path / "out").to_document() == ep.load(policy).to_document()
    assert (
        command(
            main,
            policy,
            "--target",
            "arduino",
            "--name",
            "Mine",
            "-o",
            tmp_path / "out",
            "--tolerance",
            1e-4,
        )[0]
        == 0
    )


def test_the_cmake_example(tmp_path):
    example = Path(__file__).parents[2] / "examples" / "cmake"
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for step in (["-S", example, "-B", tmp_path], ["--build", tmp_path]):
        subprocess.run(
            [tool("cmake"), *step], env=os.environ | path, check=True, capture_output=True
        )
    assert subprocess.check_output([tmp_path / "controller"], text=True).endswith("gives 1\n")
