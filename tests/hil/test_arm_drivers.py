"""QEMU has no SPI device or watchdog for these boards, so their registers are modelled here, from
the vendors' register maps."""

import collections
import struct

import pytest
import unicorn
from unicorn import arm_const

RETURN = 0x1000_0000
OFF_AND_CLEARED = bytes([1, 0, 0x1F, 3, 0xE7, *[0] * 10, 1, 0, 0x3F, *[0] * 33])


class Chip:
    def __init__(self, firmware):
        self.firmware, self.registers = firmware, collections.defaultdict(int)
        self.frames, self.selected, self.feeds, self.reset_asked = [], False, 0, False
        self.cpu = cpu = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
        cpu.ctl_set_cpu_model(arm_const.UC_CPU_ARM_CORTEX_M4)
        for start in (firmware.board.flash_address, 0x2000_0000, RETURN):
            cpu.mem_map(start, 0x40000)
        cpu.mem_write(firmware.board.flash_address, firmware.image)
        for start in (0x4000_0000, 0x5000_0000, 0xE000_E000):
            cpu.mmio_map(
                start,
                0x30000 if start < 0xE000_0000 else 0x1000,
                self._read,
                start,
                self._write,
                start,
            )

    def _read(self, cpu, offset, size, start):
        return self.registers[start + offset]

    def _write(self, cpu, offset, size, value, start):
        self.registers[start + offset] = value
        if (start + offset, value) == (0xE000_ED0C, 0x05FA_0004):
            self.reset_asked = True
            cpu.emu_stop()
        self.written(start + offset, value)

    def select(self, low):
        if low and not self.selected:
            self.frames.append(bytearray())
        self.selected = low

    def vector(self, number):
        return struct.unpack_from("<I", self.firmware.image, 4 * number)[0]

    def call(self, address, most=40_000):
        self.cpu.reg_write(arm_const.UC_ARM_REG_SP, self.vector(0))
        self.cpu.reg_write(arm_const.UC_ARM_REG_LR, RETURN | 1)
        self.cpu.emu_start(address, RETURN, count=most)


class Stm32(Chip):
    tick, feed = 15, (0x4000_3000, 0xAAAA)

    def written(self, address, value):
        r = self.registers
        self.feeds += (address, value) == self.feed
        if address == 0x4002_0418 and value & (1 << 6 | 1 << 22):
            self.select(bool(value & 1 << 22))
        if address == 0x4000_3000 and value == 0xCCCC:
            self.watchdog_runs = True
        if address == 0x4001_300C:
            assert (r[0x4002_3830] & 3, r[0x4002_3844] >> 12 & 1) == (3, 1), "clocks"
            assert (r[0x4002_0000] >> 10 & 0x3F, r[0x4002_0020] >> 20) == (0b101010, 0x555), "pins"
            assert r[0x4002_0400] >> 12 & 3 == 1, "select is an output"
            assert r[0x4001_3000] == 0b11_0101_1110, (
                "enabled master, mode 2, 1 MHz, 8 bits, MSB first"
            )
            assert self.selected
            self.frames[-1].append(value)
            r[0x4001_3008] = 3

    @property
    def watchdog_seconds(self):
        return self.watchdog_runs * 4 * 2 ** self.registers[0x4000_3004] * 4096 / 32_000

    @property
    def baud(self):
        return 16e6 / self.registers[0x4000_4408]


class Nrf51(Chip):
    tick, feed = 16 + 9, (0x4001_0600, 0x6E52_4635)

    def written(self, address, value):
        r = self.registers
        self.feeds += (address, value) == self.feed
        if address in (0x5000_0508, 0x5000_050C) and value & 1 << 16:
            self.select(address == 0x5000_050C)
        if address == 0x4000_351C:
            assert [r[0x4000_3000 + at] for at in (0x508, 0x50C, 0x510)] == [23, 21, 22], "pins"
            assert [r[0x5000_0700 + 4 * pin] & 3 for pin in (16, 21, 23, 22)] == [1, 1, 1, 0], (
                "directions"
            )
            assert [r[0x4000_3000 + at] for at in (0x500, 0x524, 0x554)] == [1, 0x1000_0000, 4], (
                "1 MHz, mode 2"
            )
            assert (self.selected, r[0x4000_3108]) == (True, 0)
            self.frames[-1].append(value)
            r[0x4000_3108] = 1

    @property
    def watchdog_seconds(self):
        return self.registers[0x4001_0000] * self.registers[0x4001_0504] / 32_768

    @property
    def baud(self):
        return {0x01D7_E000: 115_200}[self.registers[0x4000_2524]]


@pytest.fixture(params=[(Stm32, "nucleo-f411re"), (Nrf51, "microbit-v1")], ids=["stm32f4", "nrf51"])
def chip(request, firmware):
    model, board = request.param
    chip = model(firmware(board))
    chip.call(chip.vector(1))
    return chip


def test_the_first_frame_after_a_reset_says_amplifiers_off(chip):
    assert (chip.frames, chip.selected) == ([OFF_AND_CLEARED], False)
    assert chip.baud == pytest.approx(115_200, rel=0.01)


def test_the_chips_own_watchdog_runs_and_is_fed(chip):
    assert chip.watchdog_seconds == pytest.approx(1, rel=0.05)
    assert chip.feeds > 0


def test_a_main_loop_that_hangs_is_switched_off_from_the_tick(chip):
    for _ in range(500):
        chip.call(chip.vector(chip.tick))
    assert (len(chip.frames), chip.reset_asked) == (1, False)
    chip.call(chip.vector(chip.tick))
    assert (chip.frames[1:], chip.reset_asked) == ([OFF_AND_CLEARED], True)


def test_so_is_a_hard_fault(chip):
    chip.call(chip.vector(3))
    assert (chip.frames[1:], chip.reset_asked) == ([OFF_AND_CLEARED], True)
