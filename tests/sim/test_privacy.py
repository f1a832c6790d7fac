"""What an eavesdropper on the broker can find of a wearer, as a real gateway uploads again and again."""

import subprocess
from dataclasses import replace
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial.distance import cdist

from glocal.features.stream import labelled_windows
from glocal.methods import DEFAULT, PAPER
from glocal.recordings import open_recording
from glocal.signals.resampling import resample
from glocal.signals.samples import UNKNOWN, Samples
from glocal.wire import topics
from glocal.wire.lines import decode, encode
from glocal.wire.messages import Upload, decode_request
from glocal.wire.signing import HUB_KEY, read_hub_key, verify
from glocal.wire.vectors import unpack_contribution
from glocal_sim.demo.programs import started_hub
from glocal_sim.processes import glocal_command, mosquitto, wait_until
from glocal_sim.synthetic import synthetic_wearer, write_recording
from tests.brokers import listening, needs_mosquitto

pytestmark = needs_mosquitto


def in_whole_mg(samples):
    return replace(samples, accel_g=decode(encode(samples)).accel_g)


def eavesdrop(folder, samples, method, uploads):
    """Each upload comes from one more labelled window than the last: the closest that two can be."""
    with (
        mosquitto(folder / "broker") as url,
        listening(url, "#") as spy,
        started_hub(folder, folder, method, url) as site,
    ):
        for missing in reversed(range(uploads)):
            label = np.where(samples.time_s > samples.time_s[-1] - missing / 2, UNKNOWN, samples.label)
            write_recording(folder / "walk.csv", replace(samples, label=label))
            learn = ("learn", folder / "walk.csv", "--state", folder / "gateways/P1", "--method", method.name)
            subprocess.run(glocal_command("edge", *learn), check=True, capture_output=True)
            site.stream("P1", [])
        _, model = site.final_model()
        wait_until(lambda: any(model in payload for _, payload in spy.messages), "the model to be overheard")

    # Every message has to decode, so that nothing rides along in one that this test does not know.
    hub_key = read_hub_key(folder / "hub" / HUB_KEY)
    messages = [
        decode_request(payload) if topics.sender(topic) else verify(payload, hub_key)
        for topic, payload in spy.messages
    ]
    sent = dict.fromkeys(message.contribution for message in messages if isinstance(message, Upload))
    assert len(sent) == uploads
    return SimpleNamespace(
        samples=samples,
        traffic=b"".join(payload for _, payload in spy.messages),
        uploads=[unpack_contribution(data, method) for data in sent],
        windows=flat(labelled_windows(resample([samples], 64), method)),
    )


@pytest.fixture(scope="module", params=["synthetic", "Daphnet"])
def overheard(request, tmp_path_factory):
    if request.param == "synthetic":
        samples = synthetic_wearer(1, 5, sensors=["trunk"])
    else:
        recording = open_recording(request.getfixturevalue("data_dir") / "daphnet/S02R02.txt")
        samples = Samples.concatenate(resample(recording.chunks(), recording.rate_hz))
        samples = samples[samples.label != UNKNOWN][: 64 * 360]
        samples = replace(samples, time_s=np.arange(len(samples)) / 64)
    return eavesdrop(tmp_path_factory.mktemp("site"), in_whole_mg(samples), DEFAULT, uploads=3)


def flat(table):
    return table.features.reshape(len(table), -1).astype(float)


def singled_out(distances, windows):
    """The windows that some guess is four times nearer to than any other window is.

    An average resembles the windows in it: that of two neighbours lies half way from each. A window that is
    recovered differs only by rounding.
    """
    to_neighbour = np.partition(cdist(windows, windows), 1)[:, 1]
    return np.flatnonzero((distances < to_neighbour / 4).any(axis=0))


def windows_among(vectors, windows):
    return singled_out(cdist(vectors, windows), windows)


def windows_in_difference(before, after, windows):
    """m * after - n * before, for any counts one apart, lies on the line through the two vectors.

    So this tries every pair of vectors with every count, whatever counts the uploads state.
    """
    distances = []
    for origin in before:
        steps = after[(after != origin).any(axis=1)] - origin
        along = steps @ (windows - origin).T / np.linalg.norm(steps, axis=1, keepdims=True)
        squared = ((windows - origin) ** 2).sum(axis=1) - (along**2).max(axis=0)
        distances.append(np.sqrt(squared.clip(min=0)))
    return singled_out(np.array(distances), windows)


def raw_forms(samples):
    """Every four values in a row, in any order of the columns, as a program might write them."""
    accel_g = samples.accel_g[:, np.isfinite(samples.accel_g[0, :, 0])].astype(float)
    by_sensor, by_axis = accel_g.transpose(1, 0, 2), accel_g.transpose(1, 2, 0)
    runs_g = np.vstack([sliding_window_view(order.ravel(), 4) for order in (accel_g, by_sensor, by_axis)])
    # Small or repeated values would match the counts of an upload by chance.
    runs_g = runs_g[(np.abs(runs_g) > 0.005).all(axis=1) & (np.diff(runs_g) != 0).all(axis=1)]
    runs_mg = np.rint(runs_g * 1000)
    for runs, kinds in ((runs_g, ["f2", "f4", "f8"]), (runs_mg, ["i2", "i4", "f4"])):
        for dtype in (order + kind for order in "<>" for kind in kinds):
            yield np.ascontiguousarray(runs, dtype).view(f"V{4 * np.dtype(dtype).itemsize}").ravel().tolist()
    yield [line[:16] for line in encode(samples).split()]


def holds_raw_samples(traffic, samples):
    for forms in raw_forms(samples):
        size = len(forms[0])
        if not {traffic[at : at + size] for at in range(len(traffic))}.isdisjoint(forms):
            return True
    return False


def test_no_raw_sample_crosses_the_broker(overheard):
    assert not holds_raw_samples(overheard.traffic, overheard.samples)
    leak = overheard.samples.accel_g[5000:5010, -1].tobytes()
    assert holds_raw_samples(overheard.traffic + leak, overheard.samples)


def test_no_upload_holds_a_window(overheard):
    for upload in overheard.uploads:
        assert len(upload) > 10
        assert list(windows_among(flat(upload), overheard.windows)) == []


def test_no_difference_of_two_uploads_holds_a_window(overheard):
    for before, after in combinations(overheard.uploads, 2):
        assert list(windows_in_difference(flat(before), flat(after), overheard.windows)) == []
        of_totals = after.count @ flat(after) - before.count @ flat(before)
        assert list(windows_among([of_totals], overheard.windows)) == []


def test_the_same_subtraction_does_find_the_window_that_plain_means_give_away(overheard):
    windows = overheard.windows
    owner = cdist(windows, flat(overheard.uploads[-1])).argmin(axis=1)
    # In larger groups the rounding to 16 bits, times the count, hides the window by itself.
    added = np.flatnonzero(np.isin(np.bincount(owner)[owner], range(5, 21)))[::15]

    def plain_means(rows):
        means = [windows[rows & (owner == centre)].mean(axis=0) for centre in np.unique(owner[rows])]
        return np.array(means, DEFAULT.wire_dtype).astype(float)

    rows = np.arange(len(windows))
    found = [
        row in windows_in_difference(plain_means(rows != row), plain_means(rows >= 0), windows)
        for row in added
    ]
    assert np.mean(found) > 0.5


def test_the_papers_method_sends_windows_as_they_are(tmp_path):
    overheard = eavesdrop(tmp_path, in_whole_mg(synthetic_wearer(1, 5, sensors=["trunk"])), PAPER, uploads=1)
    (upload,) = overheard.uploads
    assert len(windows_among(flat(upload), overheard.windows)) == len(upload) > 0
