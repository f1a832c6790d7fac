"""Telling a working sensor from one that is missing, dead or saturated."""

from glocal.arrays import Bools, Floats
from glocal.features.portable import as_float32, namespace, sum_of_axes

# Beyond any wearable's range. Readings are held within it, so that a wild one cannot overflow.
_LOWEST_G, _HIGHEST_G = as_float32(-64), as_float32(64)

# Stands for a missing reading. Three axes within the limits cannot add up to this size.
_MISSING_G = as_float32(128)
_MISSING_G2 = as_float32(_MISSING_G**2)

# A sensor that drops out writes zeros.
_DROPPED_G2 = as_float32(0)

# A body is never in free fall for half a second, so a sensor that reads under 0.25 g for that long is dead.
_WEIGHTLESS_G2 = as_float32(0.25**2)

# A sensor whose squared size varies by less than this factor in half a second is repeating its last reading.
_STUCK = as_float32(1 + 1e-5)

# Ranges start at 2 g. A heel strike reaches that for an instant; a saturated axis stays there.
_RAIL_G2 = as_float32(1.9**2)
_BELOW_RAIL = 2  # a sound hop has more samples than this below the rail


def cleaned(accel_g: Floats) -> Floats:
    """Readings within the limit, and a number beyond it in place of NaN, which runtimes treat unalike."""
    xp = namespace(accel_g)
    limited_g = xp.minimum(xp.maximum(accel_g, xp.asarray(_LOWEST_G)), xp.asarray(_HIGHEST_G))
    return xp.where(xp.isnan(accel_g), xp.asarray(_MISSING_G), limited_g)


def is_sound(hop_g: Floats) -> Bools:
    """Whether a sensor worked throughout a hop, from its `cleaned` readings (..., axes, samples)."""
    xp = namespace(hop_g)
    size_g2 = xp.sort(sum_of_axes(hop_g * hop_g), stable=False)
    least, low, most = size_g2[..., 0, 0], size_g2[..., 0, _BELOW_RAIL], size_g2[..., 0, -1]
    present = (least > _DROPPED_G2) & (most < _MISSING_G2)
    sound: Bools = present & (most > _WEIGHTLESS_G2) & (most > least * _STUCK) & (low < _RAIL_G2)
    return sound


def sound_hops(accel_g: Floats) -> Bools:
    """Whether each sensor worked throughout each hop: (sensors, axes, hops, samples) to (sensors, hops)."""
    return is_sound(cleaned(accel_g.transpose(0, 2, 1, 3)))


def count_streaks(sound: Bools, streak: Floats) -> Floats:
    """The sound hops in a row up to each hop (n, sensors), going on from each sensor's `streak` before."""
    xp, count = namespace(sound), sound.shape[0]
    hops = xp.arange(1, count + 1, dtype=xp.float32)[:, None]
    last_fault = xp.where(sound, -streak, hops)
    # A running maximum, which the array API lacks. Each pass doubles how far back it has looked.
    back = 1
    while back < count:
        reached = xp.maximum(last_fault[back:, :], last_fault[:-back, :])
        last_fault = xp.concat([last_fault[:back, :], reached])
        back *= 2
    streaks: Floats = hops - last_fault
    return streaks
