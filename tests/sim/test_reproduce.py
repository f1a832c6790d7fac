import json

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.stats import t

from glocal.errors import InputError
from glocal_sim.cli import main
from glocal_sim.paper.contenders import DEFAULT, LS_SVM, PUBLISHED
from glocal_sim.paper.datasets import pima, synthetic
from glocal_sim.paper.experiment import Result, differences


def test_the_quick_run_scores_every_method_on_every_data_set(data_dir, tmp_path):
    data = ["--daphnet", data_dir / "daphnet", "--pima", next((data_dir / "pima").glob("*.csv"))]
    arguments = map(str, ["reproduce", "--quick", "--out", tmp_path, *data])
    assert CliRunner().invoke(main, list(arguments), catch_exceptions=False).exit_code == 0
    datasets = json.loads((tmp_path / "results.json").read_text())["datasets"]
    counts = {name: len(dataset["results"]) for name, dataset in datasets.items()}
    assert counts == {"Synthetic": 5, "Breast cancer": 5, "Pima": 5, "Daphnet": 8}
    cancer = {result["method"]: result["values"] for result in datasets["Breast cancer"]["results"]}
    assert all(np.mean(values["accuracy"]) > 0.9 for values in cancer.values())
    assert max(cancer[PUBLISHED]["rows_kept"]) < min(cancer[LS_SVM]["rows_kept"]) / 2
    assert {path.stem for path in tmp_path.glob("*.png")} == {"boundary", "partitions", "support_vectors"}
    assert "stands in" in (tmp_path / "tables.md").read_text()


def test_the_synthetic_set_has_the_papers_size_and_classes():
    dataset = synthetic(seed=3)
    assert (dataset.X.shape, dataset.y.sum()) == ((10_000, 2), 1000)


def test_the_t_test_is_paired():
    ours, theirs = np.array([0.5, 0.7, 0.9, 0.6]), np.array([0.49, 0.68, 0.89, 0.57])
    results = [Result(DEFAULT, 7, {"F1": list(ours)}), Result(LS_SVM, None, {"F1": list(theirs)})]
    (difference,) = differences(results, ("F1",))
    apart = ours - theirs
    assert difference.p["F1"] == pytest.approx(2 * t.sf(apart.mean() / apart.std(ddof=1) * 2, 3))


@pytest.mark.parametrize("text", ["", "1,2,3\n", "a,b\nc,d\n", "1,2,3,4,5,6,7,8,2\n" * 50])
def test_a_file_that_is_not_pima_is_refused(tmp_path, text):
    (tmp_path / "pima.csv").write_text(text)
    with pytest.raises(InputError):
        pima(tmp_path / "pima.csv")
