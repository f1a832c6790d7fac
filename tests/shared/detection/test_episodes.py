import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from glocal.detection.cue import follow
from glocal.detection.episodes import find_episodes, review_yield, window_scores_of
from glocal.models.scorer import CueRule

TIME_S = np.arange(1, 241) / 2


def scores(*rises, rest=-1.0):
    """Each rise is a start, an end and a height."""
    score = np.full(len(TIME_S), rest)
    for start_s, end_s, height in rises:
        score[(start_s < TIME_S) & (end_s >= TIME_S)] = height
    return score


def test_the_edges_of_an_episode_are_neither_late_nor_lingering():
    found = find_episodes(TIME_S, scores((20, 30, 1), (60, 63, 1)))
    np.testing.assert_array_equal(found.episodes.spans, [[20.25, 30.25], [60.25, 63.25]])
    assert found.scored_s == 120
    assert found.frozen_s == 13


def test_one_odd_window_neither_makes_an_episode_nor_splits_one():
    found = find_episodes(TIME_S, scores((10, 10.5, 1), (20, 40, 1), (30, 30.5, -1)))
    np.testing.assert_array_equal(found.episodes.spans, [[20.25, 40.25]])


@pytest.mark.parametrize(("length_s", "depth", "episodes"), [(3, 0, 1), (3, -1, 2), (8, 0, 2)])
def test_only_a_deep_or_a_long_dip_ends_an_episode(length_s, depth, episodes):
    found = find_episodes(TIME_S, scores((20, 60, 0.6), (30, 30 + length_s, depth)))
    assert len(found.episodes) == episodes


def test_a_clearer_episode_has_more_confidence_and_a_near_miss_is_reviewed_first():
    found = find_episodes(TIME_S, scores((10, 20, 1.2), (40, 50, 0.55), (80, 90, 0.15)))
    clear, weak = found.episodes.confidence
    assert 1 > clear > weak > 0.5
    np.testing.assert_allclose(found.doubts.spans[0], [80, 90], atol=1.5)


def test_time_that_the_detector_rules_out_as_everyday_life_is_not_put_up_for_review():
    found = find_episodes(TIME_S, scores((10, 110, 0)))
    assert (len(found.episodes), len(found.doubts)) == (0, 0)


def test_no_episode_spans_a_gap_a_step_back_or_an_unknown_score():
    score = scores((0, 120, 1), (20, 25, np.nan))
    time_s = TIME_S + 100 * (TIME_S > 50) - 40 * (TIME_S > 90)
    found = find_episodes(time_s, score)
    assert (
        found.episodes.spans.tolist() == found.scored.tolist() == [[0, 20], [25, 50], [150, 190], [150, 180]]
    )


@pytest.mark.parametrize("length", [0, 1, 30])
def test_nothing_is_found_where_nothing_was_scored(length):
    found = find_episodes(TIME_S[:length], np.full(length, np.nan))
    assert (len(found.episodes), len(found.doubts), found.scored_s) == (0, 0, 0)


@given(seed=st.integers(0, 9999))
def test_episodes_are_in_order_inside_scored_time_and_hold_the_frozen_windows(seed):
    random = np.random.default_rng(seed)
    score = random.normal(size=len(TIME_S)).cumsum() % 3 - 1.5
    score[random.random(len(score)) < 0.03] = np.nan
    found = find_episodes(TIME_S, score)
    assert (np.diff(found.episodes.spans.ravel()) > 0).all()
    for start_s, end_s in [*found.episodes.spans, *found.doubts.spans]:
        assert ((found.scored[:, 0] <= start_s) & (end_s <= found.scored[:, 1])).any()
    inside = (found.episodes.start_s < TIME_S[:, None]) & (TIME_S[:, None] <= found.episodes.end_s)
    np.testing.assert_array_equal(found.frozen, inside.any(axis=1))
    assert (np.diff(review_yield(found.doubts)) <= 0).all()


def test_the_cues_filter_can_be_undone():
    score, rule = np.random.default_rng(0).normal(size=100), CueRule(2.0, 0.05, 0.15, 1.5)
    score[40:44] = np.nan
    np.testing.assert_allclose(window_scores_of(follow(score, rule), rule), score, atol=1e-9)
