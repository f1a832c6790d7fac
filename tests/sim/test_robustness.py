"""The promises about faulty sensors and bad gateways, on real patients who are new to the model."""

import pytest

from benchmarks import robustness
from glocal.methods import DEFAULT
from glocal.methods.fleet import train_fleet


@pytest.fixture(scope="module")
def patients(data_dir):
    return robustness.load([data_dir / "daphnet"])


@pytest.fixture(scope="module")
def pool(patients):
    return {name: robustness.vectors_of(own) for name, own in patients.items()}


@pytest.fixture(scope="module")
def scored(patients, pool):
    fits = robustness.unseen_models(pool)
    return {name: robustness.score(patients, fits, change) for name, change in robustness.CHANGES.items()}


def test_the_angle_of_the_sensors_changes_no_figure(scored):
    assert scored["each sensor at a random angle"] == pytest.approx(scored["as recorded"], rel=0.002)


@pytest.mark.parametrize("rate_hz", [40, 200])
def test_another_rate_keeps_the_sensitivity_within_two_points(scored, rate_hz):
    expected = scored["as recorded"]["sensitivity"]
    assert scored[f"resampled to {rate_hz} Hz"]["sensitivity"] == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("fault", ["thigh dead", "ankle saturated"])
def test_detection_goes_on_with_the_other_sensors(scored, fault):
    assert scored[fault]["auc"] > 0.9
    assert scored[fault]["sensitivity"] > 0.7


def test_no_honest_patient_is_a_suspect(pool):
    assert train_fleet(pool, DEFAULT).suspects == {}


@pytest.mark.slow
@pytest.mark.parametrize("fault", robustness.FAULTS)
def test_one_bad_gateway_in_seven_is_named_and_costs_the_others_little(patients, pool, fault):
    before, after, named, wronged = robustness.with_bad_gateways(
        patients, pool, robustness.FAULTS[fault], ["S03"]
    )
    assert (named, wronged) == (1, 0)
    assert after > before - 0.01
