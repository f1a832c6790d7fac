import numpy as np
import pytest

from glocal.signals.samples import FREEZE, NO_FREEZE
from glocal_sim.synthetic import synthetic_wearer


def test_seed_fixes_the_wearer_whatever_the_sensors():
    whole, one, other = synthetic_wearer(4, 1), synthetic_wearer(4, 1, ["thigh"]), synthetic_wearer(5, 1)
    np.testing.assert_array_equal(one.accel_g[:, 0], whole.accel_g[:, 1])
    assert one.sensors == ("thigh",)
    assert (other.label != whole.label).any()


@pytest.mark.parametrize("seed", range(10))
def test_first_minute_has_gravity_and_both_labels(seed):
    samples = synthetic_wearer(seed, 1)
    np.testing.assert_allclose(np.linalg.norm(samples.accel_g.mean(axis=0), axis=1), 1, atol=0.02)
    assert set(samples.label) == {FREEZE, NO_FREEZE}
