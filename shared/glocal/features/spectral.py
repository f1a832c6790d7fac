"""The default features: 35 a sensor, none of which changes when the sensor is strapped on at another angle.

Powers are ln(mg^2 + 10). The other groups are scaled to count about as much, so that one kernel width fits
all and gateways need no shared scaler. docs/method.md lists the groups.

Every array here is (windows, sensors, rows, columns): a direction is 1 by 3, and a group 1 by its size.
Products are taken window by window, which makes rounding independent of the batch.
"""

from typing import Final

import numpy as np

from glocal.arrays import Bools, Floats
from glocal.features.feature_set import FeatureSet, Memory
from glocal.features.fourier import Spectrum
from glocal.features.memory import RunningMeans, share_of_newest
from glocal.features.portable import as_float32, namespace, sum_of_axes
from glocal.features.windows import HOP, WINDOW
from glocal.signals.samples import RATE_HZ

BAND_EDGES_HZ: Final = (0.5, 1.5, 3, 5, 8, 12, 16)

_SECOND = RATE_HZ
_MOVING_MG2 = as_float32(3000)
_MG2_PER_G2 = as_float32(1e6)

# Floors keep logarithms and ratios steady where a quantity is near zero.
_FLOOR_MG2 = as_float32(10)
_TWO_FLOORS_MG2 = as_float32(2 * _FLOOR_MG2)
_TILT_FLOOR_MG2 = as_float32(300)
_VARIANCE_FLOOR_G2 = as_float32(1e-4)
_MOVING_FLOOR = as_float32(1e-6)
_LEAN_FLOOR = as_float32(0.01)
_CONTRAST_FLOOR = as_float32(1e-3)
_LENGTH_FLOOR = as_float32(1e-24)

# The taper spans 2 s and peaks a quarter of a second from the newest sample, so that a freeze shows soon.
_RECENT = Spectrum(np.append(np.hanning(225)[:112], np.hanning(33)[16:32]), BAND_EDGES_HZ)
_NEWEST = Spectrum(np.ones(HOP), (2, 4, 8, 16))

# The log powers over 5 s, the three lowest powers over 20 s, up over 10 s, and up while moving over 40 s.
_POWERS_AND_UPS = RunningMeans((6, 5.0), (3, 20.0), (3, 10.0), (3, 40.0))
_SWAY = RunningMeans((9, 60.0))


def describe(window_g: Floats, age: Floats, memory: Memory) -> tuple[Floats, Memory]:
    xp = namespace(window_g)
    terms = _RECENT.terms(window_g)
    up, newest_up = _ups(window_g)
    level = _IDENTITY - up.mT * up  # projects onto the horizontal plane
    vertical, horizontal = up @ terms, level @ terms
    vertical_power, level_power = _RECENT.power(vertical * vertical), _RECENT.power(horizontal * horizontal)
    power = vertical_power + level_power
    log_power = xp.log(power + _FLOOR_MG2)

    share = share_of_newest(age)
    values = [log_power, power[..., :3], up, up * _moving(power)]
    (mean_power, usual_power, usual_up, moving_up), means = _POWERS_AND_UPS.follow(values, share, memory[0])
    ups = _unit(xp.concat([up, usual_up, moving_up], axis=-2))
    (sway,), sway_means = _SWAY.follow([_leaning(up - ups[..., 1:2, :])], share, memory[1])

    groups = {
        "power": log_power,
        "newest_power": _newest_power(window_g),
        "mean_power": mean_power,
        "power_change": _power_change(log_power, usual_power),
        "forwardness": _forwardness(horizontal, level_power, _forward_less_sideways(sway, level)),
        "coupling": _coupling(vertical, horizontal, vertical_power, level_power),
        "tilt": _tilt(ups, newest_up),
        "skew": _skew(window_g),
    }
    features = xp.concat([groups[name] for name in SPECTRAL.groups], axis=-1)[..., 0, :]
    return features * _SCALES, (means, sway_means)


SPECTRAL: Final = FeatureSet(
    name="spectral-1",
    groups={
        "power": _RECENT.names("power"),
        "newest_power": _NEWEST.names("newest_power"),
        "mean_power": _RECENT.names("mean_power"),
        "power_change": _RECENT.names("power_change")[:3],
        "forwardness": _RECENT.names("forwardness"),
        "coupling": (*_RECENT.names("coupling")[:4], "quarter_turn_coupling"),
        "tilt": ("tilt_from_window", "tilt_from_usual", "tilt_from_moving"),
        "skew": ("skew_2_s", "skew_1_s", "skew_of_change"),
    },
    describe=describe,
    memory_sizes=(_POWERS_AND_UPS.size, _SWAY.size),
    past_s=1200,  # twenty times the longest time constant, which takes it below float32's rounding
    settle_s=120,
)

_SCALES = as_float32(np.ones(len(SPECTRAL)))
_SCALES[SPECTRAL.columns("power_change")] = 2
_SCALES[SPECTRAL.columns("forwardness")] = 0.5
_SCALES[SPECTRAL.columns("coupling")] = 4, 4, 4, 4, 5
_SCALES[SPECTRAL.columns("tilt")] = 1, 2, 1
_SCALES[SPECTRAL.columns("skew")] = 2, 4, 1


def is_noise(features: Floats) -> Bools:
    """Whether one sensor's features (n, k) are loud, as flat as white noise, and free of heel strikes."""
    density = features[:, SPECTRAL.columns("power")] - np.log(np.diff(BAND_EDGES_HZ))
    highest, low = density[:, -1], density[:, :3].max(axis=1)
    even = np.abs(features[:, SPECTRAL.column("skew_2_s")]) < 1
    return np.asarray((highest > low - 1.5) & (highest > np.log(3 * _FLOOR_MG2)) & even)


def _newest_power(window_g: Floats) -> Floats:
    """An onset shows first in the last half second."""
    terms = _NEWEST.terms(window_g)
    return namespace(terms).log(_NEWEST.power(terms * terms) + _FLOOR_MG2)


def _power_change(log_power: Floats, usual_power: Floats) -> Floats:
    """Steps that have shrunk: the three lowest bands against their mean over 20 s."""
    return log_power[..., :3] - namespace(log_power).log(usual_power + _FLOOR_MG2)


def _forwardness(horizontal: Floats, level_power: Floats, forward_less_sideways: Floats) -> Floats:
    """Forward against sideways power. Weight that shifts with no progress moves sideways."""
    xp = namespace(horizontal)
    excess = _RECENT.power(horizontal * (forward_less_sideways @ horizontal))
    total = level_power + _TWO_FLOORS_MG2
    return xp.log(xp.abs((total + excess) / (total - excess)))


# Coupling has five columns: each band under 8 Hz, and what is a quarter turn out of step in all four.
_LOW_BANDS = _RECENT.bands[:, :4]
_IN_STEP = as_float32(np.c_[_LOW_BANDS, np.zeros(len(_LOW_BANDS))])
_QUARTER_TURN = _LOW_BANDS.sum(axis=1) * 2 * np.sin(np.pi * _RECENT.hz / 8)
_SIGNS = np.repeat([-1, 1], len(_LOW_BANDS) // 2)  # Im(h conj(v)) = Im(h) Re(v) - Re(h) Im(v)
_OUT_OF_STEP = as_float32(np.c_[_LOW_BANDS, _QUARTER_TURN] * _SIGNS[:, None])
_COUPLED_BANDS = as_float32(np.c_[np.eye(6, 4), np.arange(6) < 4])


def _coupling(vertical: Floats, horizontal: Floats, vertical_power: Floats, level_power: Floats) -> Floats:
    """How closely horizontal movement follows vertical movement.

    A step vaults the body over the leg, which puts the two a quarter turn apart. Trembling in place does not.
    """
    xp = namespace(vertical)
    in_step = (horizontal * vertical) @ _IN_STEP
    out_of_step = (horizontal * vertical[..., ::-1]) @ _OUT_OF_STEP
    shared = sum_of_axes(in_step * in_step + out_of_step * out_of_step)
    most = (vertical_power @ _COUPLED_BANDS + _FLOOR_MG2) * (level_power @ _COUPLED_BANDS + _FLOOR_MG2)
    return xp.sqrt(shared / most)


def _tilt(ups: Floats, newest_up: Floats) -> Floats:
    """Sitting, rising and bending: how far the last second's up is from each of the other ups."""
    xp, apart = namespace(ups), ups - newest_up
    return xp.log(_MG2_PER_G2 * xp.vecdot(apart, apart)[..., None, :] + _TILT_FLOOR_MG2)


# The weights of a mean over 2 s and 1 s of the acceleration's size, and over 2 s of its rate of change.
_SKEW_SPANS = as_float32([(np.arange(2 * _SECOND, 0, -1) <= n) / n for n in np.array([2, 1, 2]) * _SECOND])


def _skew(window_g: Floats) -> Floats:
    """Heel strikes skew the acceleration's size and its rate of change; trembling does not."""
    xp, recent_g = namespace(window_g), window_g[..., -2 * _SECOND - 2 :]
    size_g, spans = xp.sqrt(sum_of_axes(recent_g * recent_g)), xp.asarray(_SKEW_SPANS)
    signals_g = xp.concat([size_g[..., 2:], size_g[..., 2:], size_g[..., 2:] - size_g[..., :-2]], axis=-2)
    centred = signals_g - xp.vecdot(signals_g, spans)[..., None]
    squares = centred * centred
    variance = xp.vecdot(squares, spans) + _VARIANCE_FLOOR_G2
    skew = xp.vecdot(squares * centred, spans) / (variance * xp.sqrt(variance))
    return skew[..., None, :]


_IDENTITY = as_float32(np.eye(3))
_WINDOW_AND_NEWEST_SECOND = as_float32([np.ones(WINDOW), np.arange(WINDOW) >= WINDOW - _SECOND])[..., None]
_HALVES = as_float32(np.full((3, 1), 0.5))
_STEPPING_BANDS = as_float32(np.c_[[0, 1, 1, 1, 0, 0]])


def _ups(window_g: Floats) -> tuple[Floats, Floats]:
    """The direction of the mean acceleration over the window, and over its last second."""
    ups = _unit((window_g[..., None, :, :] @ _WINDOW_AND_NEWEST_SECOND)[..., 0])
    return ups[..., :1, :], ups[..., 1:, :]


def _moving(power: Floats) -> Floats:
    """Near 1 while the wearer steps, and near 0 at rest, where it still leaves up a direction."""
    stepping = power @ _STEPPING_BANDS
    return stepping / (stepping + _MOVING_MG2) + _MOVING_FLOOR


def _leaning(lean: Floats) -> Floats:
    """The line along which up has moved, as a 3 by 3 matrix in one row. A slight lean counts for little."""
    line = lean.mT * lean / (lean @ lean.mT + _LEAN_FLOOR)
    return namespace(lean).reshape(line, (*lean.shape[:-1], 9))


def _forward_less_sideways(sway: Floats, level: Floats) -> Floats:
    """The quadratic form that gives forward less sideways power.

    People lean, sit and rise forwards, so forward is the horizontal line along which gravity has moved most.
    The form fades to zero while no line stands out.
    """
    xp = namespace(sway)
    sway = xp.reshape(sway, level.shape)
    contrast = level @ sway @ level - level * _half_inner(sway, level)
    return contrast / (xp.sqrt(_half_inner(contrast, contrast)) + _CONTRAST_FLOOR)


def _half_inner(a: Floats, b: Floats) -> Floats:
    """Half the sum of two 3 by 3 matrices' products, entry by entry."""
    return namespace(a).vecdot(a, b)[..., None, :] @ _HALVES


def _unit(vectors: Floats) -> Floats:
    xp = namespace(vectors)
    return vectors / xp.sqrt(xp.vecdot(vectors, vectors) + _LENGTH_FLOOR)[..., None]
