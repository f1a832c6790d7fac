import itertools
from dataclasses import replace

import numpy as np
import onnx
import pytest

from glocal.errors import InputError
from glocal.features.stream import labelled_windows
from glocal.methods import DEFAULT, METHODS
from glocal.methods.fleet import train_fleet
from glocal.models.export import export_onnx
from glocal.models.kernel import Model
from glocal.models.runtime import FORMAT_KEY, INFO_KEY, load_onnx, read_onnx, seal, write_onnx
from glocal.recordings import find_recordings
from glocal.signals.resampling import resample
from tests.wearers import fleet_model, windows_of


@pytest.fixture(scope="module")
def file():
    return export_onnx(fleet_model())


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_onnx_agrees_with_numpy_on_every_real_window(data_dir, method):
    windows = {
        recording.name: labelled_windows(resample(recording.chunks(), recording.rate_hz), method)
        for recording in find_recordings([data_dir / "daphnet"])
    }
    model = train_fleet({name: method.summarise(own) for name, own in windows.items()}, method).fleet.model
    runtime = load_onnx(export_onnx(model))
    assert runtime.info == model.info
    for own in windows.values():
        np.testing.assert_allclose(runtime.score(own), model.score(own), atol=1e-3)


@pytest.mark.parametrize("working", np.array(list(itertools.product([False, True], repeat=3))))
def test_what_a_masked_sensor_holds_never_reaches_the_score(file, working):
    windows = windows_of(9)
    masked = replace(windows, working=np.tile(working, (len(windows), 1)))
    spoilt = replace(masked, features=np.where(working[:, None], windows.features, np.float32("nan")))
    scores = load_onnx(file).score(spoilt)
    np.testing.assert_allclose(scores, fleet_model().score(masked), atol=1e-3)
    assert np.isnan(scores).all() != working.any()


def test_the_file_is_small_standard_and_the_same_each_time(file):
    proto = onnx.load_from_string(file)
    onnx.checker.check_model(proto, full_check=True)
    assert (proto.producer_name, proto.ir_version) == ("skl2onnx", 8)
    assert [(opset.domain, opset.version) for opset in proto.opset_import] == [("", 13)]
    assert len(file) <= 24_000
    assert file == export_onnx(Model.from_bytes(fleet_model().to_bytes()))


def with_metadata(file, key, change):
    proto = onnx.load_from_string(file)
    metadata = {entry.key: entry.value for entry in proto.metadata_props}
    onnx.helper.set_model_props(proto, metadata | {key: change(metadata[key])})
    return seal(proto.SerializeToString())


def with_external_data(file):
    proto = onnx.load_from_string(file)
    onnx.external_data_helper.set_external_data(proto.graph.initializer[-1], "weights.bin")
    return proto.SerializeToString()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda file: b"", "not a Glocal model"),
        (lambda file: file[:5000], "cut short"),
        (lambda file: b"time_s,ankle_x_g\n", "not a Glocal model"),
        (lambda file: file * 5, "at most"),
        (with_external_data, "other files"),
        (lambda file: with_metadata(file, FORMAT_KEY, lambda _: "3"), "Upgrade"),
        (lambda file: with_metadata(file, INFO_KEY, lambda s: s.replace(DEFAULT.feature_set, "x-9")), "x-9"),
        (
            lambda file: with_metadata(file, INFO_KEY, lambda s: s.replace('"start":0.', '"start":9.')),
            "damaged",
        ),
    ],
)
def test_a_bad_file_is_refused_by_name(tmp_path, file, spoil, message):
    (tmp_path / "bad.onnx").write_bytes(spoil(file))
    with pytest.raises(InputError, match=f"bad.onnx.*{message}"):
        read_onnx(tmp_path / "bad.onnx")


def test_a_model_never_overwrites_a_recording(tmp_path, file):
    (tmp_path / "visit.csv").write_text("precious")
    with pytest.raises(InputError, match="another name"):
        write_onnx(tmp_path / "visit.csv", file)
    assert (tmp_path / "visit.csv").read_text() == "precious"


def test_a_stored_model_that_is_newer_or_damaged_is_refused():
    data = fleet_model().to_bytes()
    with pytest.raises(InputError, match="Upgrade"):
        Model.from_bytes(data[:1] + b"\x03" + data[2:])
    with pytest.raises(InputError, match="damaged"):
        Model.from_bytes(data[:-100])
