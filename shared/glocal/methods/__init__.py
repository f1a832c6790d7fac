"""The two methods: the default, and GLocal-LS-SVM as it was published."""

from typing import Final

from glocal.errors import InputError
from glocal.methods.default import DEFAULT
from glocal.methods.method import Method
from glocal.methods.paper import PAPER

__all__ = ["DEFAULT", "METHODS", "PAPER", "Method", "method_of"]

METHODS: Final = {method.name: method for method in (DEFAULT, PAPER)}


def method_of(feature_set: str) -> Method:
    """The method that a model was trained by."""
    for method in METHODS.values():
        if method.feature_set == feature_set:
            return method
    raise InputError(
        f"The model takes the features {feature_set!r}, which this release of Glocal does not compute. "
        "Run the same release on the hub and the gateways, and train the model again."
    )
