from types import SimpleNamespace

from glocal.methods.default.fitting import CUE as DEFAULT_CUE
from glocal.methods.fleet import train_fleet
from glocal.methods.pool import NotEnoughDataError

__all__ = ["DEFAULT_CUE", "NotEnoughDataError", "fit_pool", "train_pool"]


def train_pool(pool, method):
    fit = train_fleet(pool, method)
    return SimpleNamespace(**vars(fit.fleet), suspects=fit.suspects)


def fit_pool(pool, method):
    return (method.fit(pool).model,)
