import sys
import types

import pytest
import quanser_stand_in
from rig_helpers import Tampered, run

from export_policy import MissingTool, Rig
from hil import ends
from hil.clocks import Clock
from hil.errors import RunFault
from hil.plants import quanser
from hil.trace import Trace
from hil.twin.rig import Conditions, TwinRig


class QuickWallClock(Clock):
    is_real = True


@pytest.fixture
def card(monkeypatch):
    """The driver and the stand-in share a clock that takes no real time."""
    clock = QuickWallClock()
    made = quanser_stand_in.Card(TwinRig(Rig(imbalance_deg=4)), clock)
    sdk = types.SimpleNamespace(
        HIL=made, HILError=quanser_stand_in.HILError, DigitalState=quanser_stand_in.DigitalState
    )
    monkeypatch.setitem(sys.modules, "quanser.hardware", sdk)
    monkeypatch.setattr(quanser, "WallClock", lambda: clock)
    return made


@pytest.fixture
def at_step_30(monkeypatch, card):
    def arrange(action):
        add = Trace.add

        def adding(self, step):
            add(self, step)
            if card.is_open and step.number == 30:
                action()

        monkeypatch.setattr(Trace, "add", adding)

    return arrange


def assert_off_and_closed(card):
    assert (card.enabled, card.volts.tolist(), card.is_open) == (False, [0, 0], False)


@pytest.mark.parametrize(("given", "opened"), [("0", "0"), ("qlabs", "0@tcpip://localhost:18950")])
def test_a_whole_run(firmware, card, given, opened):
    summary = run(firmware(), plant="quanser", identifier=given).summary
    assert (summary["fault"], summary["steps"], card.identifier) == (None, 80, opened)
    assert summary["mean_abs_error_deg"] < 3
    assert card.calls[-4:] == ["write_analog", "write_digital", "watchdog_stop", "close"]
    assert_off_and_closed(card)


def test_a_watchdog_that_does_not_expire_is_not_trusted(firmware, card):
    card.watchdog_works = False
    with pytest.raises(RunFault, match="did not expire"):
        run(firmware(), plant="quanser")
    assert_off_and_closed(card)


def test_a_card_that_a_killed_host_left_expired(firmware, card):
    card.expired = True
    assert run(firmware(), plant="quanser").summary["fault"] is None


def test_a_host_that_stalls(firmware, card, at_step_30):
    at_step_30(lambda: card.clock.wait_until(card.clock.now() + 1))
    summary = run(firmware(), plant="quanser").summary
    assert (summary["steps"], summary["amplifiers_confirmed_off"]) == (31, True)
    assert_off_and_closed(card)


def test_a_failed_read_is_a_fault_and_not_a_zero(firmware, card, at_step_30):
    at_step_30(lambda: setattr(card, "broken", "read"))
    assert "read failed" in run(firmware(), plant="quanser").summary["fault"]
    assert_off_and_closed(card)


def test_if_the_writes_fail_the_watchdog_is_left_to_act(firmware, card, at_step_30, capsys):
    at_step_30(lambda: setattr(card, "broken", "write_digital"))
    assert not run(firmware(), plant="quanser").summary["amplifiers_confirmed_off"]
    assert "CUT THE RIG'S POWER" in capsys.readouterr().err
    card.clock.wait_until(card.clock.now() + 0.4)
    card.catch_up()
    assert_off_and_closed(card)


def test_a_board_that_is_lost_from_the_relay(firmware, card, at_step_30, monkeypatch):
    loops, relay = [], ends.RelayLoop
    monkeypatch.setattr(ends, "RelayLoop", lambda *given: loops.append(relay(*given)) or loops[-1])

    def unplug():
        link = loops[-1].controller.link
        link.port = Tampered(link.port, lambda data: b"")

    at_step_30(unplug)
    summary = run(firmware(), plant="quanser").summary
    assert ("board did not answer" in summary["fault"], summary["amplifiers_confirmed_off"]) == (
        True,
        True,
    )
    assert_off_and_closed(card)


def test_a_rotor_that_does_not_turn_is_found_before_the_run(firmware, card):
    card.twin = TwinRig(Rig(), Conditions(faults={"stall": 0}))
    summary = run(firmware(), plant="quanser").summary
    assert ("did not turn" in summary["fault"], summary["steps"]) == (True, 0)


def test_without_the_sdk_it_says_where_to_get_it(firmware, monkeypatch):
    monkeypatch.setitem(sys.modules, "quanser.hardware", None)
    with pytest.raises(MissingTool, match="not on PyPI"):
        run(firmware(), plant="quanser")
