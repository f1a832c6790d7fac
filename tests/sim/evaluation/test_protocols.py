from dataclasses import replace

import numpy as np

from glocal.features.windows import Windows
from glocal.methods import DEFAULT
from glocal.recordings import open_recording
from glocal.signals.intervals import Intervals
from glocal_sim.evaluation import protocols
from glocal_sim.evaluation.cohort import Session, load_session
from glocal_sim.evaluation.contenders import CONTENDERS
from glocal_sim.evaluation.protocols import Fold
from glocal_sim.synthetic import synthetic_wearer, write_recording
from tests.wearers import vectors_of


def session_of(path, samples):
    write_recording(path, samples)
    return load_session(open_recording(path), DEFAULT)


def test_past_ten_patients_every_fifth_by_name_shares_a_fold():
    def tested(count):
        shares = {f"P{number:02}": None for number in reversed(range(count))}
        return [
            sorted(shares.keys() - fold.others.keys()) for fold in protocols.new_patient_folds([], shares)
        ]

    assert tested(10) == [[f"P{number:02}"] for number in range(10)]
    assert tested(11)[:2] == [["P00", "P05", "P10"], ["P01", "P06"]]


def test_a_known_wearers_tested_labels_teach_nothing_and_the_other_halfs_do(tmp_path):
    samples = synthetic_wearer(8, 6)
    spoilt = replace(samples, label=np.where(samples.time_s < 175, 1 - samples.label, samples.label))
    others = {f"W{seed}": vectors_of(seed) for seed in range(2)}
    true, false = (
        protocols.score_known_wearer(CONTENDERS["default"], Fold(others, [session]), None)[session.name]
        for session in (session_of(tmp_path / "A_1.csv", samples), session_of(tmp_path / "A_2.csv", spoilt))
    )
    early = true.time_s < 180
    np.testing.assert_array_equal(true.time_s, np.arange(4, 360, 0.5))
    np.testing.assert_array_equal(true.score[early], false.score[early])
    assert not np.allclose(true.score[~early], false.score[~early])


def test_a_clock_that_steps_back_loses_no_labelled_time(tmp_path):
    samples = synthetic_wearer(8, 2)
    session = session_of(tmp_path / "A_1.csv", replace(samples, time_s=samples.time_s % 60))
    grid = protocols.score_session(session, None)
    np.testing.assert_allclose(session.own_time_s(grid.time_s), np.tile(np.arange(4, 60, 0.5), 2))


def test_a_new_patient_gets_their_sites_model_and_nothing_of_their_own_is_in_it():
    sites, used = {"A": "Haifa", "B": "Leuven", "C": "Haifa"}, []

    def fit(shares, named):
        return lambda site: used.append((sorted(shares), named, site))

    sessions = [Session(name, name, Intervals.empty(), Windows.empty(35), site=sites[name]) for name in sites]
    fold = next(protocols.new_patient_folds(sessions, dict.fromkeys(sites), sites))
    protocols.score_new_patients(replace(CONTENDERS["default"], fit=fit), fold)
    assert used == [(["B", "C"], {"B": "Leuven", "C": "Haifa"}, "Haifa")]
