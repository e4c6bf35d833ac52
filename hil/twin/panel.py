"""The twin as an Embedded panel on a board's SPI pins."""

from hil import spi_layout as spi
from hil.twin.rig import TwinRig
from hil.volts import MICRO


class Panel:
    def __init__(self, twin: TwinRig) -> None:
        self.twin = twin

    def select(self, now: float) -> bytes:
        self.twin.advance_to(now)
        if self.twin.has("silent"):
            return b"\xff" * spi.FRAME_BYTES
        sample, frame = self.twin.sample(), bytearray(spi.FRAME_BYTES)

        def put(at: int, size: int, value: int) -> None:
            frame[at : at + size] = (value % 256**size).to_bytes(size, "big")

        put(spi.BASE_ID_AT, 2, spi.BASE_ID + self.twin.has("bad-id"))
        put(spi.CORE_ID_AT, 2, spi.CORE_ID)
        put(spi.PITCH_AT, 3, sample.pitch)
        put(spi.STATUS_AT, 1, sample.rig_status)
        motors = ((sample.front_ma, sample.front_speed), (sample.rear_ma, sample.rear_speed))
        for motor, (milliamps, speed) in enumerate(motors):
            current = spi.ZERO_CURRENT + milliamps * spi.COUNTS_AN_AMPERE // 1000
            ticks = spi.RAD_S_TIMES_TICKS // abs(speed) if speed else spi.TACHOMETER_STOPPED
            put(spi.CURRENTS_AT + 2 * motor, 2, max(current, 0))
            put(
                spi.TACHOMETERS_AT + 3 * motor,
                3,
                ticks + (speed > 0) * (spi.TACHOMETER_STOPPED + 1),
            )
        for offset, value in ((0, sample.accel_x), (4, sample.accel_z)):
            at = spi.ACCELEROMETER_AT + offset
            frame[at : at + 2] = value.to_bytes(2, "little", signed=True)
        return bytes(frame)

    def deselect(self, now: float, frame: bytes) -> None:
        self.twin.advance_to(now)
        whole = (
            len(frame) >= spi.MOTORS_AT + 4
            and frame[spi.BASE_MODE_AT] == frame[spi.CORE_MODE_AT] == 1
        )
        if not whole or self.twin.has("silent"):
            return
        if frame[spi.BASE_MASK_AT] & spi.LOAD_BASE_COUNTERS:
            self.twin.clear_count()
        if frame[spi.CORE_MASK_AT] & spi.WRITE_MOTORS:
            words = [
                int.from_bytes(frame[at : at + 2], "big")
                for at in (spi.MOTORS_AT, spi.MOTORS_AT + 2)
            ]
            duties = [
                (word + 0x4000) % 0x8000 - 0x4000 if word & spi.AMPLIFIER_ON else 0
                for word in words
            ]
            front, rear = (duty * spi.MICROVOLTS_A_DUTY / MICRO for duty in duties)
            self.twin.command(front, rear, on=any(word & spi.AMPLIFIER_ON for word in words))
