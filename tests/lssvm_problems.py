"""Small synthetic problems in the form that glocal.lssvm takes."""

import numpy as np


def problem(seed, rows=30, classes=2):
    """x, y and weight, with a curved and noisy boundary."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 3))
    rank = (x[:, 0] + np.sin(2 * x[:, 1]) + 0.3 * random.normal(size=rows)).argsort().argsort()
    y = np.where((rank * classes // rows)[:, None] == np.arange(classes), 1.0, -1.0)
    return x, y[:, 1] if classes == 2 else y, random.uniform(0.2, 3, rows)
