"""The default features: 37 a sensor, none of which changes when the sensor is strapped on at another angle.

Powers are ln(mg^2 + 10). The other groups are scaled to count about as much, so that one kernel width fits
all and gateways need no shared scaler. docs/method.md lists the groups. Below, arrays are (window, sensor,
...), and every product is taken window by window, which makes rounding independent of the batch.
"""

from typing import Final

import numpy as np

from glocal.arrays import Bools, Floats, Ints
from glocal.features.memory import Memory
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

# From a window at 16 Hz to its padded spectrum, and from that spectrum's power to lags of 0 to 1.6 s.
_LAGS = np.arange(27)
_SLOW_PHASE = np.pi / 48 * np.arange(1, 49).repeat(2)
_SLOW_TERMS = np.cos(np.outer(np.arange(_SLOW), _SLOW_PHASE) + np.pi / 2 * (np.arange(96) % 2)).astype("f4")
_SLOW_TERMS -= _SLOW_TERMS.mean(axis=0)
_TO_LAGS = (np.cos(np.outer(_SLOW_PHASE, _LAGS)) * 1e6 / 48 / (_SLOW - _LAGS)).astype(np.float32)


class Spectral:
    def __init__(self) -> None:
        self._recent = Memory([5.0] * 6 + [20.0] * 3 + [10.0] * 3 + [40.0] * 3)
        self._sway = Memory([60.0] * 9)

    def __call__(self, accel_g: Floats, age: Ints) -> Floats:
        features = np.zeros((len(age), len(SENSORS), FEATURES_PER_SENSOR), np.float32)
        sensors = age.any(axis=0)
        if sensors.any():
            features[:, sensors] = self._describe(accel_g[sensors], age[:, sensors], sensors)
        return features

    def _describe(self, accel_g: Floats, age: Ints, sensors: Bools) -> Floats:
        recent = framed(accel_g, WINDOW, HOP)[..., -_RECENT:]
        pairs = accel_g[..., ::2] + accel_g[..., 1::2]
        slow = framed((pairs[..., ::2] + pairs[..., 1::2]) / 4, _SLOW, HOP // 4)
        up = _unit(slow.sum(axis=-1))
        level = np.eye(3, dtype=np.float32) - _outer(up)  # projects onto the horizontal plane

        terms = recent @ _TERMS
        vertical, horizontal = up[..., None, :] @ terms, level @ terms
        vertical_power, horizontal_power = _bands(vertical * vertical), _bands(horizontal * horizontal)
        power = vertical_power + horizontal_power
        log_power = _log(power)

        stepping = power[..., 1:4].sum(axis=-1, keepdims=True)
        active_up = up * (stepping / (stepping + _ACTIVE_MG2) + 1e-6)
        past = self._recent.follow(
            np.concatenate([log_power, power[..., :3], up, active_up], -1), age, sensors
        )
        usual_up, upright = _unit(past[..., 9:12]), _unit(past[..., 12:])
        newest_up = _unit(slow[..., -_SLOW // 4 :].sum(axis=-1))

        lean = up - usual_up
        leaning = _outer(lean) / (_dot(lean, lean)[..., None] + 0.01)
        sway = self._sway.follow(leaning.reshape(*age.shape, 9), age, sensors).reshape(level.shape)
        excess = _bands(horizontal * (_forward_less_sideways(sway, level) @ terms))

        newest = recent[..., -HOP:] @ _NEWEST_TERMS
        groups = [
            log_power,
            _log(_bands(newest * newest, _NEWEST_BANDS)),
            past[..., :6],
            2 * (log_power[..., :3] - _log(past[..., 6:9])),
            0.5 * (_log((horizontal_power + excess) / 2) - _log((horizontal_power - excess) / 2)),
            4 * _coherence(vertical, horizontal, vertical_power, horizontal_power)[..., :4],
            8 * _rhythm(level @ slow),
            _tilt(newest_up, up),
            2 * _tilt(newest_up, usual_up),
            _tilt(newest_up, upright),
            *_impacts(accel_g),
        ]
        return np.concatenate(groups, axis=-1)


def _forward_less_sideways(sway: Floats, level: Floats) -> Floats:
    """The quadratic form that gives forward less sideways power.

    People lean, sit and rise forwards, so forward is the horizontal line along which gravity has moved most.
    The form fades to zero while no line stands out.
    """
    sway = level @ sway @ level
    contrast = sway - level * (np.einsum("...ii", sway) / 2)[..., None, None]
    size = np.sqrt(np.einsum("...ij,...ij", contrast, contrast) / 2)
    return np.asarray(contrast / (size + 1e-3)[..., None, None])


def _coherence(
    vertical: Floats, horizontal: Floats, vertical_power: Floats, horizontal_power: Floats
) -> Floats:
    """How closely horizontal movement follows vertical movement in each band, from 0 to 1."""
    cross = (horizontal.view(np.complex64) * vertical.view(np.complex64).conj()).view(np.float32)
    shared = np.square(cross[..., ::2] @ _BANDS[::2]) + np.square(cross[..., 1::2] @ _BANDS[::2])
    return np.sqrt(shared.sum(axis=-2) / (vertical_power + _FLOOR_MG2) / (horizontal_power + _FLOOR_MG2))


def _rhythm(horizontal_g: Floats) -> Floats:
    """The autocorrelation's peak at a step's lag, its peak at a stride's, and its first trough."""
    terms = horizontal_g @ _SLOW_TERMS
    covariance = _bands(terms * terms, _TO_LAGS)
    peaks = np.maximum.reduceat(covariance, [6, 13], axis=-1)
    trough = covariance[..., 2:12].min(axis=-1, keepdims=True)
    return np.concatenate([peaks, trough], axis=-1) / (covariance[..., :1] + 40)


def _impacts(accel_g: Floats) -> list[Floats]:
    """Heel strikes skew the acceleration's size and its rate of change; trembling does not."""
    size_g = framed(np.sqrt(np.square(accel_g).sum(axis=1)), WINDOW, HOP)
    change_g = size_g[..., -_RECENT:] - size_g[..., -_RECENT - 2 : -2]
    return [2 * _skew(size_g[..., -_RECENT:]), 4 * _skew(size_g[..., -_SECOND:]), _skew(change_g)]


def _skew(signal_g: Floats) -> Floats:
    count = signal_g.shape[-1]
    centred = signal_g - signal_g.sum(axis=-1, keepdims=True) / count
    variance = _dot(centred, centred) / count + 1e-4
    return np.asarray(_dot(centred * centred, centred) / (count * variance * np.sqrt(variance)))


def _tilt(direction: Floats, reference: Floats) -> Floats:
    difference = direction - reference
    return np.log(1e6 * _dot(difference, difference) + 300)


def _bands(products: Floats, bands: Floats = _BANDS) -> Floats:
    """Products of Fourier terms, summed over the axes and within each band."""
    return np.asarray((products @ bands).sum(axis=-2))


def _log(power_mg2: Floats) -> Floats:
    return np.log(np.abs(power_mg2) + _FLOOR_MG2)


def _dot(a: Floats, b: Floats) -> Floats:
    return np.asarray(np.vecdot(a, b)[..., None])


def _unit(vector: Floats) -> Floats:
    return vector / (np.sqrt(_dot(vector, vector)) + 1e-12)


def _outer(vector: Floats) -> Floats:
    return vector[..., :, None] * vector[..., None, :]
