"""The table of boards."""

from dataclasses import dataclass

from controllers.errors import BadInput


@dataclass(frozen=True)
class Qemu:
    machine: str
    serial_port: int
    clock_ratio: float  # how much faster than the wall clock the firmware's own runs


@dataclass(frozen=True)
class Board:
    name: str
    description: str
    folders: tuple[str, ...]  # of firmware_templates/firmware/boards
    core: str | None = None
    flash: int = 0  # bytes that a program may use
    ram: int = 0
    flash_address: int = 0
    chip: str = ""  # as avr-gcc, avrdude and simavr name it
    programmer: str = ""  # avrdude's
    openocd: tuple[str, ...] = ()  # its scripts
    qemu: Qemu | None = None


def _nucleo(chip: str, ram_kib: int) -> Board:
    return Board(
        *(f"nucleo-{chip}", f"ST Nucleo-{chip.upper()}", ("cortex_m", "stm32f4"), "cortex-m4"),
        *(512 * 1024, ram_kib * 1024, 0x0800_0000),
        openocd=("board/st_nucleo_f4.cfg",),
        qemu=Qemu("netduinoplus2", serial_port=1, clock_ratio=10.5),
    )


BOARDS = {
    board.name: board
    for board in (
        Board("host", "the firmware, compiled for this computer", ("host",)),
        Board(
            "uno",
            "Arduino Uno R3",
            ("avr",),
            "avr",
            32_256,
            2048,
            chip="atmega328p",
            programmer="arduino",
        ),
        Board(
            "mega",
            "Arduino Mega 2560",
            ("avr",),
            "avr",
            253_952,
            8192,
            chip="atmega2560",
            programmer="wiring",
        ),
        _nucleo("f401re", 96),
        _nucleo("f411re", 128),
        _nucleo("f446re", 128),
        Board(
            *(
                "microbit-v1",
                "BBC micro:bit v1",
                ("cortex_m", "nrf51"),
                "cortex-m0",
                256 * 1024,
                16 * 1024,
            ),
            openocd=("interface/cmsis-dap.cfg", "target/nrf51.cfg"),
            qemu=Qemu("microbit", serial_port=0, clock_ratio=1.0),
        ),
    )
}


def board_named(name: str) -> Board:
    if name.lower() not in BOARDS:
        raise BadInput(f"unknown board {name!r}; choose from {', '.join(BOARDS)}")
    return BOARDS[name.lower()]
