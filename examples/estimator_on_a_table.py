"""Fit GLocalLSSVC to a synthetic table, set it beside scikit-learn's SVC, and convert it to ONNX."""

import time

import numpy as np
from skl2onnx import to_onnx
from sklearn.datasets import make_classification
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from glocal.estimators import GLocalLSSVC

X, y = make_classification(12_000, 20, n_informative=10, flip_y=0.05, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=2000, random_state=0)

glocal = GLocalLSSVC()  # scales the columns and tunes itself
for name, model in {"SVC": make_pipeline(StandardScaler(), SVC()), "GLocalLSSVC": glocal}.items():
    start = time.perf_counter()
    model.fit(X_train, y_train)
    seconds = time.perf_counter() - start
    print(f"{name}: AUC {roc_auc_score(y_test, model.decision_function(X_test)):.3f}, fit in {seconds:.2f} s")

print(f"{len(glocal.support_vectors_)} support vectors stand for {len(X_train):,} rows")
print("Probabilities of the first test row:", glocal.predict_proba(X_test[:1]).round(3))
print(f"As ONNX: {to_onnx(glocal, X_train[:1].astype(np.float32)).ByteSize():,} bytes")
