"""The default features: 37 a sensor, none of which changes when the sensor is strapped on at another angle.

Powers are ln(mg^2 + 10). The other groups are scaled to count about as much, so that one kernel width fits
all and gateways need no shared scaler. docs/method.md lists the groups. Below, arrays are (window, sensor,
...), and every product is taken window by window, which makes rounding independent of the batch.
"""

from typing import Final

import numpy as np

from glocal.arrays import Bools, Floats, Ints
from glocal.features.memory import Memory, share_of_newest
from glocal.features.windows import HOP, WINDOW, framed
from glocal.samples import RATE_HZ, SENSORS

FEATURES_PER_SENSOR: Final = 37
BAND_EDGES_HZ: Final = (0.5, 1.5, 3, 5, 8, 12, 16)
NEWEST_EDGES_HZ: Final = (2, 4, 8, 16)

_SECOND = RATE_HZ
_RECENT = 2 * _SECOND
_FLOOR_MG2 = 10.0
_ACTIVE_MG2 = 3000.0
_SLOW = WINDOW // 4  # samples in a window at 16 Hz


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

_PAIRS_TO_BANDS = np.kron(_BANDS[::2], np.eye(2, dtype=np.float32))  # keeps real and imaginary parts apart

# From a window at 16 Hz to its padded spectrum, and from that spectrum's power to lags of 0 to 1.6 s.
_LAGS = np.arange(27)
_SLOW_PHASE = np.pi / 48 * np.arange(1, 49).repeat(2)
_SLOW_TERMS = np.cos(np.outer(np.arange(_SLOW), _SLOW_PHASE) + np.pi / 2 * (np.arange(96) % 2)).astype("f4")
_SLOW_TERMS -= _SLOW_TERMS.mean(axis=0)
_TO_LAGS = (np.cos(np.outer(_SLOW_PHASE, _LAGS)) * 1e6 / 48 / (_SLOW - _LAGS)).astype(np.float32)
_TO_LAGS[-2:] /= 2  # the highest frequency has no mirror image

_WINDOW_AND_NEWEST_SECOND = np.array([np.ones(_SLOW), np.arange(_SLOW) >= _SLOW * 3 // 4], np.float32)
_IDENTITY = np.eye(3, dtype=np.float32)
_TILT_SCALES = np.array([1, 2, 1], np.float32)

# The spans of the three skews: 2 s and 1 s of the acceleration's size, and 2 s of its rate of change.
_SKEW_SPANS = np.array([np.arange(_RECENT) >= start for start in (0, _SECOND, 0)], np.float32)
_SKEW_SPANS /= _SKEW_SPANS.sum(axis=1, keepdims=True)
_SKEW_SCALES = np.array([2, 4, 1], np.float32)


class Spectral:
    def __init__(self) -> None:
        self._recent = Memory([5.0] * 6 + [20.0] * 3 + [10.0] * 3 + [40.0] * 3)
        self._sway = Memory([60.0] * 9)

    def __call__(self, accel_g: Floats, age: Ints) -> Floats:
        sensors = np.asarray(age.any(axis=0))
        if sensors.all():
            return self._describe(accel_g, age, slice(None))
        features = np.zeros((len(age), len(SENSORS), FEATURES_PER_SENSOR), np.float32)
        if sensors.any():
            features[:, sensors] = self._describe(accel_g[sensors], age[:, sensors], sensors)
        return features

    def _describe(self, accel_g: Floats, age: Ints, sensors: Bools | slice) -> Floats:
        recent = framed(accel_g, WINDOW, HOP)[..., -_RECENT:]
        pairs = accel_g[..., ::2] + accel_g[..., 1::2]
        slow = framed((pairs[..., ::2] + pairs[..., 1::2]) / 4, _SLOW, HOP // 4)
        ups = _unit(_WINDOW_AND_NEWEST_SECOND @ slow.mT)
        up, newest_up = ups[..., :1, :], ups[..., 1:, :]
        level = _IDENTITY - up.mT * up  # projects onto the horizontal plane

        terms = recent @ _TERMS
        vertical, horizontal = up @ terms, level @ terms
        vertical_power, horizontal_power = _bands(vertical, vertical), _bands(horizontal, horizontal)
        power = vertical_power + horizontal_power
        log_power = _log(power)

        stepping = power[..., 1] + power[..., 2] + power[..., 3]
        active_up = up[..., 0, :] * (stepping / (stepping + _ACTIVE_MG2) + 1e-6)[..., None]
        share = share_of_newest(age)
        past = np.concatenate([log_power, power[..., :3], up[..., 0, :], active_up], axis=-1)
        past = self._recent.follow(past, share, sensors)
        # Up over this window, over the last 10 s, and while the wearer has been moving.
        ups = np.concatenate([up, _unit(past[..., 9:].reshape(*age.shape, 2, 3))], axis=-2)

        lean = up - ups[..., 1:2, :]
        leaning = lean.mT * lean / (lean @ lean.mT + 0.01)
        sway = self._sway.follow(leaning.reshape(*age.shape, 9), share, sensors).reshape(level.shape)
        excess = _bands(horizontal, _forward_less_sideways(sway, level) @ terms)

        newest, tilts = recent[..., -HOP:] @ _NEWEST_TERMS, ups - newest_up
        groups = [
            log_power,
            _log(_bands(newest, newest, _NEWEST_BANDS)),
            past[..., :6],
            2 * (log_power[..., :3] - _log(past[..., 6:9])),
            0.5 * (_log((horizontal_power + excess) / 2) - _log((horizontal_power - excess) / 2)),
            4 * _coherence(vertical, horizontal, vertical_power, horizontal_power)[..., :4],
            8 * _rhythm(level @ slow),
            _TILT_SCALES * np.log(1e6 * np.vecdot(tilts, tilts) + 300),
            _SKEW_SCALES * _skews(accel_g),
        ]
        return np.concatenate(groups, axis=-1)


def _forward_less_sideways(sway: Floats, level: Floats) -> Floats:
    """The quadratic form that gives forward less sideways power.

    People lean, sit and rise forwards, so forward is the horizontal line along which gravity has moved most.
    The form fades to zero while no line stands out.
    """
    contrast = level @ sway @ level - level * (_inner(sway, level) / 2)
    return np.asarray(contrast / (np.sqrt(_inner(contrast, contrast) / 2) + 1e-3))


def _coherence(
    vertical: Floats, horizontal: Floats, vertical_power: Floats, horizontal_power: Floats
) -> Floats:
    """How closely horizontal movement follows vertical movement in each band, from 0 to 1."""
    cross = horizontal.view(np.complex64) * vertical.view(np.complex64).conj()
    cross = cross.view(np.float32) @ _PAIRS_TO_BANDS
    shared = _over_axes(cross * cross)
    shared = shared[..., ::2] + shared[..., 1::2]
    return np.asarray(np.sqrt(shared / ((vertical_power + _FLOOR_MG2) * (horizontal_power + _FLOOR_MG2))))


def _rhythm(horizontal_g: Floats) -> Floats:
    """The autocorrelation's peak at a step's lag, its peak at a stride's, and its first trough."""
    terms = horizontal_g @ _SLOW_TERMS
    covariance = _bands(terms, terms, _TO_LAGS)
    peaks = np.maximum.reduceat(covariance, [6, 13], axis=-1)
    trough = covariance[..., 2:12].min(axis=-1, keepdims=True)
    return np.asarray(np.concatenate([peaks, trough], axis=-1) / (covariance[..., :1] + 40))


def _skews(accel_g: Floats) -> Floats:
    """Heel strikes skew the acceleration's size and its rate of change; trembling does not."""
    size_g = np.sqrt(_over_axes(accel_g * accel_g))
    signals_g = np.empty((len(size_g), 3, size_g.shape[1] - 2), np.float32)
    signals_g[:, :2] = size_g[:, None, 2:]
    signals_g[:, 2] = size_g[:, 2:] - size_g[:, :-2]
    signals_g = framed(signals_g, WINDOW - 2, HOP)[..., -_RECENT:]
    centred = signals_g - np.vecdot(signals_g, _SKEW_SPANS)[..., None]
    weighted = centred * centred * _SKEW_SPANS
    variance = weighted.sum(axis=-1) + 1e-4
    return np.asarray(np.vecdot(weighted, centred) / (variance * np.sqrt(variance)))


def _bands(a: Floats, b: Floats, bands: Floats = _BANDS) -> Floats:
    """Products of Fourier terms, summed over the axes and within each band."""
    return np.asarray(_over_axes((a * b) @ bands))


def _over_axes(values: Floats) -> Floats:
    return np.asarray(np.add.reduce(values, axis=-2))


def _inner(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.add.reduce(np.vecdot(a, b), axis=-1)[..., None, None])


def _log(power_mg2: Floats) -> Floats:
    return np.log(np.abs(power_mg2) + _FLOOR_MG2)


def _unit(vector: Floats) -> Floats:
    return np.asarray(vector / np.sqrt(np.vecdot(vector, vector) + 1e-24)[..., None])
