"""Probabilities from held-out scores: `softmax(slope * (scores + shift))`, after Platt."""

import numpy as np

from glocal.arrays import Bools, Floats

# Near the boundary a least-squares score is 2p - 1, whose log-odds rise with this slope.
NATURAL_SLOPE = 2.0
# The slope stays positive, so probabilities rank rows as the scores do.
MIN_SLOPE = 0.1
# The pull towards the natural slope and no shift, in rows. It denies certainty to a few separable rows.
SLOPE_PRIOR, SHIFT_PRIOR = 0.03, 1.0
NEWTON_STEPS = 30


def per_class(scores: Floats) -> Floats:
    """A column a class. Two classes have one score, and its softmax is the logistic function of it."""
    return np.column_stack([-scores / 2, scores / 2]) if scores.ndim == 1 else scores


def softmax(logits: Floats) -> Floats:
    powers: Floats = np.exp(logits - logits.max(axis=1, keepdims=True))
    powers /= powers.sum(axis=1, keepdims=True)
    return powers


def calibrate(scores: Floats, y: Floats, weight: Floats, *, shift: bool) -> tuple[float, Floats]:
    """The most likely slope, and the shift to add to each row's scores: zero unless `shift` is set."""
    f, truth = per_class(scores), per_class(y) > 0
    weight = weight / weight.mean()
    # The unknowns are the slope, then an intercept a class.
    centre = np.append(NATURAL_SLOPE, np.zeros(f.shape[1]))
    prior = np.append(SLOPE_PRIOR, np.full(f.shape[1], SHIFT_PRIOR))
    free = slice(None if shift else 1)

    def loss_at(unknowns: Floats) -> tuple[float, Floats]:
        p = softmax(unknowns[0] * f + unknowns[1:])
        return float(prior @ (unknowns - centre) ** 2 / 2 - weight @ np.log(p[truth] + 1e-300)), p

    unknowns = centre
    loss, p = loss_at(unknowns)
    for _ in range(NEWTON_STEPS):
        gradient, hessian = _derivatives(f, p, truth, weight)
        gradient, hessian = gradient + prior * (unknowns - centre), hessian + np.diag(prior)
        step = np.zeros(len(unknowns))
        step[free] = np.linalg.solve(hessian[free, free], gradient[free])
        if step @ gradient < 1e-3:
            break
        # Shorten the step so that it respects the least slope, then until it gains.
        step *= min(1, (unknowns[0] - MIN_SLOPE) / max(step[0], 1e-300))
        while (trial := loss_at(unknowns - step))[0] > loss:
            step /= 2
        unknowns, (loss, p) = unknowns - step, trial
    shifts = unknowns[1:] / unknowns[0]
    return float(unknowns[0]), shifts[1] - shifts[0] if y.ndim == 1 else shifts


def _derivatives(f: Floats, p: Floats, truth: Bools, weight: Floats) -> tuple[Floats, Floats]:
    """The gradient and Hessian of the log loss by the slope and the intercepts."""
    f = f - (p * f).sum(axis=1, keepdims=True)
    weighted = p * weight[:, None]
    gradient = np.append(-weight @ (f * truth).sum(axis=1), weight @ (p - truth))
    hessian = np.empty((len(gradient), len(gradient)))
    hessian[0] = hessian[:, 0] = np.append(np.vdot(weighted, f * f), (weighted * f).sum(axis=0))
    hessian[1:, 1:] = np.diag(weighted.sum(axis=0)) - weighted.T @ p
    return gradient, hessian
