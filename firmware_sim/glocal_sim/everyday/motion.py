"""How one part of the body moves, what an accelerometer on it reads, and the random signals that shape it."""

from dataclasses import dataclass

import numpy as np
from scipy import fft
from scipy.signal import lfilter

from glocal.arrays import Floats, Table
from glocal.signals.samples import RATE_HZ

G = 9.81
FORWARD, SIDEWAYS, UP = np.eye(3)


@dataclass(frozen=True, eq=False)
class Motion(Table):
    """One row a sample, at 64 Hz."""

    accel_g: Floats
    """(n, 3) forward, sideways and up, without gravity."""

    lean: Floats
    """(n, 2) radians of pitch and roll from standing upright."""

    def __add__(self, other: "Motion") -> "Motion":
        return Motion(self.accel_g + other.accel_g, self.lean + other.lean)

    def scaled(self, strength: Floats) -> "Motion":
        return Motion(self.accel_g * strength[:, None], self.lean * strength[:, None])

    def reading_g(self) -> Floats:
        """What a perfect accelerometer on that part reads."""
        forward, sideways, up = (self.accel_g + UP).T
        (cos_pitch, cos_roll), (sin_pitch, sin_roll) = np.cos(self.lean.T), np.sin(self.lean.T)
        forward, up = cos_pitch * forward + sin_pitch * up, cos_pitch * up - sin_pitch * forward
        sideways, up = cos_roll * sideways + sin_roll * up, cos_roll * up - sin_roll * sideways
        return np.column_stack([forward, sideways, up])


def shaken(accel_g: Floats) -> Motion:
    return Motion(accel_g, np.zeros((len(accel_g), 2)))


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def band_noise(rng: np.random.Generator, n: int, low_hz: float, high_hz: float, axes: int = 3) -> Floats:
    """(n, axes) noise of unit variance, most of it between two frequencies."""
    size = fft.next_fast_len(max(n, 4 * RATE_HZ), real=True)
    hz = fft.rfftfreq(size, 1 / RATE_HZ)[1:]
    order = 2 * rng.integers(1, 5)
    gain = np.append(0, (1 + ((hz * hz - low_hz * high_hz) / hz / (high_hz - low_hz)) ** order) ** -0.5)
    noise = fft.irfft(fft.rfft(rng.standard_normal((axes, size))) * gain, size)
    return np.asarray(noise.T[:n] / np.sqrt(np.mean(gain**2)))


def drift(rng: np.random.Generator, n: int, every_s: float) -> Floats:
    """A smooth random walk about 0, with a new value of unit variance every so often."""
    position = np.arange(n) / (every_s * RATE_HZ) + rng.random()
    knots = rng.standard_normal(int(position[-1]) + 2)
    before = position.astype(int)
    return np.asarray(knots[before] + np.diff(knots)[before] * smooth_step(position - before))


def smooth_step(share: Floats) -> Floats:
    """From 0 to 1 with the least jerk, as limbs move."""
    share = share.clip(0, 1)
    return np.asarray(share**3 * (10 - 15 * share + 6 * share * share))


def cycles(rng: np.random.Generator, n: int, hz: float, unsteadiness: float) -> Floats:
    """How many cycles of a slightly unsteady rhythm have passed at each sample."""
    return np.asarray(np.cumsum(hz * np.exp(unsteadiness * drift(rng, n, 1.5))) / RATE_HZ)


def jolts(rng: np.random.Generator, sizes_g: Floats, ring_hz: float, decay_s: float) -> Floats:
    """(n, 3) the ringing that follows each impact. `sizes_g` is 0 at the samples that have none."""
    pushes = np.zeros((len(sizes_g), 3))
    at = np.flatnonzero(sizes_g)
    pushes[at] = sizes_g[at, None] * (UP + rng.normal(0, [0.7, 0.4, 0.1]) + rng.normal(0, 0.2, (len(at), 3)))
    kept, turn = np.exp(-1 / (decay_s * RATE_HZ)), 2 * np.pi * ring_hz / RATE_HZ
    ringing = [1, -2 * kept * np.cos(turn), kept**2]
    return np.asarray(lfilter([1, -1], ringing, pushes, axis=0))


def at_random(rng: np.random.Generator, n: int, every_s: float) -> Floats:
    """Events of about size 1 at random samples, and 0 between them."""
    return np.asarray((rng.random(n) < 1 / (every_s * RATE_HZ)) * rng.uniform(0.3, 1.5, n))


def acceleration_g(position_m: Floats) -> Floats:
    return np.asarray(np.gradient(np.gradient(position_m, axis=0), axis=0) * RATE_HZ**2 / G)
