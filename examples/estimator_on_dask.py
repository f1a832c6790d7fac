"""Run GLocalLSSVC's local fits on a Dask cluster. Needs `pip install distributed`.

This cluster is two processes on loopback. For one across machines, give `Client` its scheduler's address and
install Glocal on every worker.
"""

import numpy as np
from distributed import Client, LocalCluster
from joblib import parallel_config
from sklearn.datasets import make_classification
from sklearn.metrics import roc_auc_score

from glocal.estimators import GLocalLSSVC


def main() -> None:
    X, y = make_classification(25_000, 20, n_informative=10, random_state=0)  # synthetic
    site = np.arange(20_000) % 10
    cluster = LocalCluster(2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster), parallel_config(backend="dask"):
        model = GLocalLSSVC().fit(X[:20_000], y[:20_000], groups=site)

    for layer in model.layers_:
        print(f"{layer.parts} local fits kept {layer.rows_out} of {layer.rows_in:,} rows")
    print(f"AUC {roc_auc_score(y[20_000:], model.decision_function(X[20_000:])):.3f}")


if __name__ == "__main__":  # the workers import this file
    main()
