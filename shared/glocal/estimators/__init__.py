"""LS-SVM classifiers with scikit-learn's interface. They need the `hub` extra."""

from importlib import import_module

import wrapt

from glocal.estimators.exact import LSSVC
from glocal.estimators.layered import GLocalLSSVC

__all__ = ["LSSVC", "GLocalLSSVC"]

# skl2onnx doubles the time to import, so the converters wait until someone else imports it.
wrapt.register_post_import_hook(lambda _: import_module("glocal.estimators.export"), "skl2onnx")
