"""Each feature against the slow obvious way of computing it."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.transform import Rotation

from glocal.features.stream import FeatureStream
from glocal.methods import DEFAULT, PAPER
from glocal_sim.synthetic import synthetic_wearer

SAMPLES = synthetic_wearer(4, 1)
TAPER = np.append(np.hanning(225)[:112], np.hanning(33)[16:32])
EDGES_HZ = [0.5, 1.5, 3, 5, 8, 12, 16]


def spectrum_mg(x_g, taper):
    tapered = (x_g - x_g.mean(axis=0)) * taper[:, None]
    return np.fft.rfft(tapered, axis=0) * 1000 * np.sqrt(2 / len(taper) / (taper @ taper))


def in_bands(values, edges_hz=EDGES_HZ):
    hz = np.linspace(0, 32, len(values))
    return np.array(
        [values[(low <= hz) & (hz < high)].sum(axis=0) for low, high in itertools.pairwise(edges_hz)]
    )


def unit(vector):
    return vector / np.linalg.norm(vector)


def skew(x_g):
    return np.mean((x_g - x_g.mean()) ** 3) / (x_g.var() + 1e-4) ** 1.5


def slow_spectral(signal_g):
    means = {}

    def remembered(name, value, seconds):
        share = max(1 / age, 1 - np.exp(-0.5 / seconds))
        means[name] = (1 - share) * means.get(name, 0) + share * value
        return means[name]

    for age, stop in enumerate(range(256, len(signal_g) + 1, 32), 1):  # noqa: B007
        x = signal_g[stop - 256 : stop].astype(float)
        up, newest_up, size = unit(x.mean(axis=0)), unit(x[-64:].mean(axis=0)), np.linalg.norm(x, axis=1)
        terms = spectrum_mg(x[-128:], TAPER)
        vertical = terms @ up
        horizontal = terms - np.outer(vertical, up)
        v, h = in_bands(abs(vertical) ** 2), in_bands(abs(horizontal) ** 2).sum(axis=1)
        power, stepping = v + h, (v + h)[1:4].sum()

        usual_up = unit(remembered("up", up, 10))
        upright = unit(remembered("upright", up * (stepping / (stepping + 3000) + 1e-6), 40))
        lean, level = up - usual_up, np.eye(3) - np.outer(up, up)
        sway = remembered("sway", np.outer(lean, lean) / (lean @ lean + 0.01), 60)
        sizes, directions = np.linalg.eigh(level @ sway @ level)
        forward, contrast = directions[:, 2], (sizes[2] - sizes[1]) / 2
        excess = (2 * in_bands(abs(horizontal @ forward) ** 2) - h) * contrast / (contrast + 1e-3)

        products = horizontal * vertical.conj()[:, None]
        cross = np.linalg.norm(in_bands(products), axis=1)
        quarter_turn = np.linalg.norm(2 * np.sin(2 * np.pi * np.arange(0, 8, 0.5) / 16) @ products[:16].imag)
        yield np.r_[
            np.log(power + 10),
            np.log(in_bands(abs(spectrum_mg(x[-32:], np.ones(32))) ** 2, [2, 4, 8, 16]).sum(axis=1) + 10),
            remembered("log", np.log(power + 10), 5),
            2 * np.log((power + 10) / (remembered("power", power, 20) + 10))[:3],
            0.5 * np.log(((h + excess) / 2 + 10) / ((h - excess) / 2 + 10)),
            4 * (cross / np.sqrt((v + 10) * (h + 10)))[:4],
            5 * quarter_turn / np.sqrt((v[:4].sum() + 10) * (h[:4].sum() + 10)),
            np.log(1e6 * np.square(np.array([up, usual_up, upright]) - newest_up).sum(axis=1) + 300)
            * [1, 2, 1],
            2 * skew(size[-128:]),
            4 * skew(size[-64:]),
            skew(size[-128:] - size[-130:-2]),
        ]


@pytest.mark.parametrize("sensor", range(3))
def test_the_default_features(sensor):
    fast = FeatureStream(DEFAULT).push(SAMPLES).features[7:, sensor]
    np.testing.assert_allclose(fast, list(slow_spectral(SAMPLES.accel_g[:, sensor])), atol=0.02)


def test_the_papers_statistics():
    x = SAMPLES.accel_g[1280 - 256 : 1280].astype(float).reshape(256, 9)
    expected = [
        stats.iqr(x, axis=0),
        stats.kurtosis(x, fisher=False),
        np.sqrt(np.mean(x**2, axis=0)),
        *(x.var(axis=0), x.mean(axis=0), x.std(axis=0), stats.skew(x)),
        *(x.min(axis=0), np.median(x, axis=0), x.max(axis=0)),
        *(((y[1:] > 0) != (y[:-1] > 0)).sum(axis=0) for y in (x - x.mean(axis=0), x)),
    ]
    found = FeatureStream(PAPER).push(SAMPLES[:1280]).features[-1].reshape(9, 12)
    np.testing.assert_allclose(found.T, expected, rtol=1e-3, atol=1e-4)


@given(seed=st.integers(0, 9999))
def test_the_angle_of_each_sensor_changes_no_default_feature(seed):
    rotations = Rotation.random(3, random_state=seed).as_matrix().astype(np.float32)
    turned = replace(SAMPLES, accel_g=np.einsum("sij,nsj->nsi", rotations, SAMPLES.accel_g))
    expected = FeatureStream(DEFAULT).push(SAMPLES).features
    np.testing.assert_allclose(FeatureStream(DEFAULT).push(turned).features, expected, atol=0.01)
