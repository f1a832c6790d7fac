import numpy as np
import pytest
from click.testing import CliRunner

from glocal.everyday.shipped import ACTIVITIES, shipped_windows
from glocal.features.stream import FeatureStream
from glocal.methods import DEFAULT
from glocal.recordings import find_recordings
from glocal.signals.samples import RATE_HZ
from glocal.signals.sensors import PLACES
from glocal_sim.cli import main
from glocal_sim.everyday.building import build_windows
from glocal_sim.everyday.days import Bout, plan_day, record_day
from glocal_sim.everyday.motion import Motion, band_noise
from glocal_sim.everyday.motionsense import KINDS, read_trials
from glocal_sim.synthetic import synthetic_wearer, write_recording


def everyday(*arguments):
    return CliRunner().invoke(main, ["everyday", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def trials(tmp_path):
    """Synthetic stand-ins, named as MotionSense's trials are."""
    (tmp_path / "trials").mkdir()
    for seed, kind in enumerate(KINDS):
        write_recording(tmp_path / "trials" / f"M01_{kind}_1.csv", synthetic_wearer(seed, 0.3, ["thigh"], 50))
    return tmp_path / "trials"


def test_a_sensor_reads_gravity_however_it_leans():
    lean = np.random.default_rng(0).uniform(-3, 3, (50, 2))
    np.testing.assert_allclose(np.linalg.norm(Motion(np.zeros((50, 3)), lean).reading_g(), axis=1), 1)


def test_band_noise_has_its_size_and_its_band():
    noise = band_noise(np.random.default_rng(0), 600 * RATE_HZ, 3, 8)
    power, hz = np.abs(np.fft.rfft(noise[:, 0])) ** 2, np.fft.rfftfreq(len(noise), 1 / RATE_HZ)
    np.testing.assert_allclose(noise.std(axis=0), 1, atol=0.05)
    assert power[(hz > 2) & (hz < 12)].sum() > 0.7 * power.sum()


@pytest.mark.parametrize("place", [*PLACES, "head"])
def test_a_day_is_a_signal_that_the_detector_accepts(place):
    rng = np.random.default_rng(1)
    samples, activity = record_day(rng, list(plan_day(rng, 400)), place)
    assert len(activity) == len(samples) >= 399 * RATE_HZ
    assert len(set(activity)) >= 5
    # A running foot can hold a 2 g sensor at the end of its range, which rightly counts as a fault.
    running = np.convolve(activity[31::32] == list(ACTIVITIES).index("running"), np.ones(9))[:-8] > 0
    assert FeatureStream(DEFAULT).push(samples).working[7:][~running[7:]].all()


def test_walking_shakes_the_ankle_more_than_the_trunk_and_rest_neither():
    def size_g(place, activity):
        days = (
            record_day(np.random.default_rng(s), [Bout(activity, "standing", 20)], place) for s in range(9)
        )
        return np.median([np.linalg.norm(samples.accel_g[:, 0].std(axis=0)) for samples, _ in days])

    assert 1.2 > size_g("ankle", "walking") > 2 * size_g("trunk", "walking") > 0.2
    assert size_g("ankle", "rest") < 0.04


@pytest.mark.parametrize("place", PLACES)
def test_the_package_ships_every_activity_for_every_place(place):
    windows = shipped_windows(place)
    assert windows.features.shape[1] == len(DEFAULT.features)
    assert np.bincount(windows.activity, minlength=len(ACTIVITIES)).min() > 30


def test_the_command_builds_the_same_windows_from_the_same_seed(trials, tmp_path):
    def built(name, seed):
        assert everyday(trials, "--out", tmp_path / name, "--days", 3, "--seed", seed).exit_code == 0
        with np.load(tmp_path / name) as stored:
            return {place: rows.tobytes() for place, rows in stored.items()}

    first = built("a.npz", 0)
    assert list(first) == list(PLACES)
    assert first == built("b.npz", 0) != built("c.npz", 1)


def test_other_recordings_and_other_files_are_refused(trials, tmp_path):
    assert ".npz" in everyday(trials, "--out", trials / "M01_walking_1.csv").output
    (trials / "M01_jogging_1.csv").rename(trials / "P01_visit.csv")
    assert "P01_visit is not a MotionSense trial" in everyday(trials, "--out", tmp_path / "a.npz").output
    (trials / "P01_visit.csv").unlink()
    assert "No trial has jogging" in everyday(trials, "--out", tmp_path / "a.npz").output
    assert not (tmp_path / "a.npz").exists()


@pytest.mark.slow
def test_the_shipped_windows_are_what_the_generator_and_motionsense_give(data_dir):
    built = build_windows("thigh", read_trials(find_recordings([data_dir / "motionsense"])))
    shipped = shipped_windows("thigh")
    np.testing.assert_array_equal(built.activity, shipped.activity)
    assert np.quantile(np.abs(built.features - shipped.features), 0.999) < 0.13
