"""The default features: 35 a sensor, none of which changes when the sensor is strapped on at another angle.

Powers are ln(mg^2 + 10). The other groups are scaled to count about as much, so that one kernel width fits
all and gateways need no shared scaler. docs/method.md lists the groups. Below, arrays are (window, sensor,
...), and every product is taken window by window, which makes rounding independent of the batch.
"""

from itertools import pairwise
from typing import Final

import numpy as np

from glocal.arrays import Bools, Floats, Ints
from glocal.features.feature_set import FeatureSet
from glocal.features.memory import Memory, share_of_newest
from glocal.features.windows import HOP, WINDOW
from glocal.signals.samples import RATE_HZ

FEATURES_PER_SENSOR: Final = 35
BAND_EDGES_HZ: Final = (0.5, 1.5, 3, 5, 8, 12, 16)
NEWEST_EDGES_HZ: Final = (2, 4, 8, 16)

_SECOND = RATE_HZ
_RECENT = 2 * _SECOND
_FLOOR_MG2 = 10.0
_ACTIVE_MG2 = 3000.0


def _fourier(taper: Floats, edges_hz: tuple[float, ...]) -> tuple[Floats, Floats]:
    """Matrices from a signal in g to its Fourier terms in mg (real, imaginary), and from terms to bands."""
    size = len(taper)
    hz = np.arange(edges_hz[0], edges_hz[-1], RATE_HZ / size).repeat(2)
    phase = 2 * np.pi * np.outer(np.arange(size) / RATE_HZ, hz) + np.pi / 2 * (np.arange(len(hz)) % 2)
    terms = np.cos(phase) * taper[:, None] * 1000 * np.sqrt(2 / size / (taper @ taper))
    bands = np.digitize(hz, edges_hz)[:, None] == np.arange(1, len(edges_hz))
    return np.asarray(terms - terms.mean(axis=0), np.float32), bands.astype(np.float32)


# The taper peaks a quarter of a second from the newest sample, so that a freeze shows soon.
_TERMS, _BANDS = _fourier(np.append(np.hanning(225)[:112], np.hanning(33)[16:32]), BAND_EDGES_HZ)
_NEWEST_TERMS, _NEWEST_BANDS = _fourier(np.ones(HOP), NEWEST_EDGES_HZ)

# Coupling has five columns: each band under 8 Hz, and what is a quarter turn out of step in all four.
_LOW_BANDS = _BANDS[::2, :4]
_QUARTER_TURN = _LOW_BANDS.sum(axis=1) * 2 * np.sin(np.pi / 16 * np.arange(1, len(_LOW_BANDS) + 1))
_CROSS_SUMS = np.column_stack([np.kron(_LOW_BANDS, np.eye(2)), np.kron(_QUARTER_TURN, [0, 1])]).astype("f4")
_CROSS_PARTS = np.eye(5, dtype=np.float32).repeat(2, axis=0)[:-1]  # joins real and imaginary parts
_COUPLED_BANDS = np.vstack([np.eye(4, 6), np.arange(6) < 4]).astype(np.float32)

_WINDOW_AND_NEWEST_SECOND = np.array([np.ones(WINDOW), np.arange(WINDOW) >= WINDOW - _SECOND], np.float32)
_IDENTITY, _AXES = np.eye(3, dtype=np.float32), np.ones(3, np.float32)

# The spans of the three skews: 2 s and 1 s of the acceleration's size, and 2 s of its rate of change.
_SKEW_SPANS = np.array([np.arange(_RECENT) >= start for start in (0, _SECOND, 0)], np.float32)
_SKEW_SPANS /= _SKEW_SPANS.sum(axis=1, keepdims=True)

_SCALES = np.array([*[1] * 15, *[2] * 3, *[0.5] * 6, 4, 4, 4, 4, 5, 1, 2, 1, 2, 4, 1], np.float32)


class Spectral:
    def __init__(self, sensors: int) -> None:
        self._recent = Memory([5.0] * 6 + [20.0] * 3 + [10.0] * 3 + [40.0] * 3, sensors)
        self._sway = Memory([60.0] * 9, sensors)

    def __call__(self, accel_g: Floats, age: Ints) -> Floats:
        if age[0].all():
            return self._describe(accel_g, age, slice(None))
        features = np.zeros((*age.shape, FEATURES_PER_SENSOR), np.float32)
        if (sensors := np.asarray(age.any(axis=0))).any():
            features[:, sensors] = self._describe(accel_g[:, sensors], age[:, sensors], sensors)
        return features

    def _describe(self, accel_g: Floats, age: Ints, sensors: Bools | slice) -> Floats:
        windows = accel_g
        terms, newest = windows[..., -_RECENT:] @ _TERMS, windows[..., -HOP:] @ _NEWEST_TERMS
        power = _bands(terms, terms)
        log_power = np.log(power + _FLOOR_MG2)

        ups = _unit(_WINDOW_AND_NEWEST_SECOND @ windows.mT)
        up, newest_up = ups[..., :1, :], ups[..., 1:, :]
        level = _IDENTITY - up.mT * up  # projects onto the horizontal plane
        vertical, horizontal = up @ terms, level @ terms
        vertical_power, horizontal_power = _bands(vertical, vertical), _bands(horizontal, horizontal)

        stepping = power[..., 1:2] + power[..., 2:3] + power[..., 3:4]
        active_up = up[..., 0, :] * (stepping / (stepping + _ACTIVE_MG2) + 1e-6)
        share = share_of_newest(age)
        past = np.concatenate([log_power, power[..., :3], up[..., 0, :], active_up], axis=-1)
        past = self._recent.follow(past, share, sensors)
        # Up over this window, over the last 10 s, and while the wearer has been moving.
        ups = np.concatenate([up, _unit(past[..., 9:].reshape(*age.shape, 2, 3))], axis=-2)
        lean, tilts = up - ups[..., 1:2, :], ups - newest_up

        leaning = lean.mT * lean / (lean @ lean.mT + 0.01)
        sway = self._sway.follow(leaning.reshape(*age.shape, 9), share, sensors).reshape(level.shape)
        excess = _bands(horizontal, _forward_less_sideways(sway, level) @ terms)
        twice_level = horizontal_power + 2 * _FLOOR_MG2

        groups = [
            log_power,
            np.log(_bands(newest, newest, _NEWEST_BANDS) + _FLOOR_MG2),
            past[..., :6],
            log_power[..., :3] - np.log(past[..., 6:9] + _FLOOR_MG2),
            np.log(np.abs((twice_level + excess) / (twice_level - excess))),
            _coupling(vertical, horizontal, vertical_power, horizontal_power),
            np.log(1e6 * np.vecdot(tilts, tilts) + 300),
            _skews(accel_g),
        ]
        features: Floats = _SCALES * np.concatenate(groups, axis=-1)
        return features


def is_noise(features: Floats) -> Bools:
    """Whether one sensor's features (n, k) are loud, as flat as white noise, and free of heel strikes."""
    density = features[:, :6] - np.log(np.diff(BAND_EDGES_HZ))
    flat = density[:, -1] > density[:, :3].max(axis=1) - 1.5
    return np.asarray(flat & (density[:, -1] > np.log(3 * _FLOOR_MG2)) & (np.abs(features[:, -3]) < 1))


def _forward_less_sideways(sway: Floats, level: Floats) -> Floats:
    """The quadratic form that gives forward less sideways power.

    People lean, sit and rise forwards, so forward is the horizontal line along which gravity has moved most.
    The form fades to zero while no line stands out.
    """
    contrast = level @ sway @ level - level * (_inner(sway, level) / 2)
    return np.asarray(contrast / (np.sqrt(_inner(contrast, contrast) / 2) + 1e-3))


def _coupling(vertical: Floats, horizontal: Floats, vertical_power: Floats, level_power: Floats) -> Floats:
    """How closely horizontal movement follows vertical movement.

    A step vaults the body over the leg, which puts the two a quarter turn apart. Trembling in place does not.
    """
    cross = (horizontal.view(np.complex64) * vertical.view(np.complex64).conj()).view(
        np.float32
    ) @ _CROSS_SUMS
    ups, levels = (np.vecdot(power[..., None, :], _COUPLED_BANDS) for power in (vertical_power, level_power))
    return np.asarray(
        np.sqrt(_bands(cross, cross, _CROSS_PARTS) / ((ups + _FLOOR_MG2) * (levels + _FLOOR_MG2)))
    )


def _skews(accel_g: Floats) -> Floats:
    """Heel strikes skew the acceleration's size and its rate of change; trembling does not."""
    size_g = np.sqrt(np.add.reduce(accel_g * accel_g, axis=-2))
    recent_g = size_g[..., -_RECENT:]
    signals_g = np.stack([recent_g, recent_g, recent_g - size_g[..., -_RECENT - 2 : -2]], axis=-2)
    centred = signals_g - np.vecdot(signals_g, _SKEW_SPANS)[..., None]
    weighted = centred * _SKEW_SPANS
    variance = np.vecdot(weighted, centred) + 1e-4
    return np.asarray(np.vecdot(weighted, centred * centred) / (variance * np.sqrt(variance)))


def _bands(a: Floats, b: Floats, bands: Floats = _BANDS) -> Floats:
    """Products of Fourier terms, summed within each band and over the axes."""
    sums: Floats = (a * b) @ bands
    return sums[..., 0, :] if sums.shape[-2] == 1 else np.vecdot(sums.mT, _AXES)


def _inner(a: Floats, b: Floats) -> Floats:
    inner: Floats = a.reshape(*a.shape[:-2], 1, 9) @ b.reshape(*b.shape[:-2], 9, 1)
    return inner


def _unit(vector: Floats) -> Floats:
    return np.asarray(vector / np.sqrt(np.vecdot(vector, vector) + 1e-24)[..., None])


def _describe(window_g: Floats, age: Ints, memory: Floats) -> tuple[Floats, Floats]:
    spectral, memory = Spectral(len(memory)), memory.copy()
    spectral._recent._means, spectral._sway._means = memory[:, :15], memory[:, 15:]
    return spectral(window_g, age), memory


def _by_band(quantity: str, edges_hz: tuple[float, ...] = BAND_EDGES_HZ) -> tuple[str, ...]:
    return tuple(f"{quantity}_{low}_{high}_hz" for low, high in pairwise(edges_hz))


SPECTRAL: Final = FeatureSet(
    name="spectral-1",
    groups={
        "power": _by_band("power"),
        "newest_power": _by_band("newest_power", NEWEST_EDGES_HZ),
        "mean_power": _by_band("mean_power"),
        "power_change": _by_band("power_change", BAND_EDGES_HZ[:4]),
        "forwardness": _by_band("forwardness"),
        "coupling": (*_by_band("coupling", BAND_EDGES_HZ[:5]), "quarter_turn_coupling"),
        "tilt": ("tilt_from_window", "tilt_from_usual", "tilt_from_moving"),
        "skew": ("skew_2_s", "skew_1_s", "skew_of_change"),
    },
    describe=_describe,
    memory_size=24,
    past_s=1200,  # twenty times the longest time constant, which takes it below float32's rounding
    settle_s=120,
)
