"""Synthetic wearers at each stage of the flow, made once for all the tests."""

import itertools
from dataclasses import replace
from functools import cache

import numpy as np
from hypothesis import strategies as st

from glocal.detection.quality import auc
from glocal.features.stream import labelled_windows
from glocal.methods import DEFAULT
from glocal.methods.fleet import train_fleet
from glocal.signals.samples import FREEZE
from glocal_sim.synthetic import USUAL_SENSORS, synthetic_wearer

cut_points = st.lists(st.floats(0, 1), max_size=30)


def cut(samples, points):
    edges = [0, *sorted(int(point * len(samples)) for point in points), len(samples)]
    return [samples[start:stop] for start, stop in itertools.pairwise(edges)]


def assert_same(a, b):
    for name, column in vars(a).items():
        np.testing.assert_array_equal(column, vars(b)[name], err_msg=name)


@cache
def windows_of(seed, method=DEFAULT, sensors=USUAL_SENSORS):
    return labelled_windows([synthetic_wearer(seed, 10, sensors)], method)


@cache
def vectors_of(seed, method=DEFAULT, sensors=USUAL_SENSORS):
    return method.summarise(windows_of(seed, method, sensors))


@cache
def fleet_model(method=DEFAULT):
    return train_fleet({f"W{seed}": vectors_of(seed, method) for seed in range(5)}, method).fleet.model


def auc_on(model, windows):
    return auc(windows.label == FREEZE, model.score(windows))


def reversed_labels(rows):
    return replace(rows, label=1 - rows.label)
