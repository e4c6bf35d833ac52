import json

import numpy as np
import pytest
from numpy.polynomial.chebyshev import chebval2d
from random_policies import random_policy

from examples import COUNT, curved, pid, signal
from export_policy import BadInput, Policy, load


def test_chebyshev_agrees_with_numpy_and_clamps_both_sides():
    policy = curved()
    points = np.random.default_rng(0).uniform([-2, -0.1], [1, 0.1], (500, 2))
    z = np.clip((points - [-0.3, 0]) / [0.9, 0.07], -1, 1)
    raw = np.array([chebval2d(*z.T, rows) for rows in policy.model.coefficients]).T
    np.testing.assert_allclose(policy(points), np.clip(raw, [-1, 0], [1, 3]), atol=1e-12)


def test_linear_applies_to_the_inputs_as_they_are():
    policy = Policy.linear(
        [[2, -1]],
        [0.5],
        inputs=[signal("a", 0, 4), signal("b", -1, 1)],
        outputs=[signal("u", -9, 9)],
    )
    assert policy([[1, 0.25], [10, -5], [-3, 0]]).tolist() == [[2.25], [9], [0.5]]


def test_the_first_highest_score_wins():
    policy = Policy.linear([[0], [1], [1]], inputs=[signal("x", -1, 1)], actions=["a", "b", "c"])
    assert policy([[0], [1], [-1]]).tolist() == [0, 1, 0]


def test_sources_follow_the_format():
    counts = [[10, 0], [20, 160], [20, 320]]
    expected = np.array([[-10, 0, -10, 0], [-10, 5, -20, 10], [0, 2.5, -20, 20]]) * COUNT
    np.testing.assert_allclose(pid(smoothing=0.5).observe(counts), expected, atol=1e-15)


def test_a_sum_is_held_within_its_range_and_unwinds_at_once():
    counts = [[-400, 0]] * 50 + [[100, 0]]
    np.testing.assert_allclose(pid().observe(counts)[-2:, 2], [1, 1 - 100 * COUNT])


@pytest.mark.parametrize("seed", range(20))
def test_saving_loses_nothing(seed, tmp_path):
    policy = random_policy(seed)
    policy.save(tmp_path / "p.json")
    assert load(tmp_path / "p.json").to_document() == policy.to_document()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_bom_and_crlf_read_the_same(encoding, tmp_path):
    document = curved(notes="θ in °").to_document()
    text = json.dumps(document, indent=1, ensure_ascii=False).replace("\n", "\r\n")
    (tmp_path / "p.json").write_bytes(text.encode(encoding))
    assert load(tmp_path / "p.json").to_document() == document


def test_nan_is_no_observation():
    with pytest.raises(BadInput, match="NaN"):
        curved()([np.nan, 0])
