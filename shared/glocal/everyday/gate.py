"""When the cue may be on. A freeze is a failure of gait, so it needs a wearer who is on foot.

- The wearer is *on foot* while the last seconds have held steps, or the bursts of an attempt at them.
- A cue may *start* if the movement is like the fleet's freezes. The more stepping came before, the less
  alike it needs to be.
- It may *go on* while a reserve lasts, which likeness fills and everyday movement drains. A freeze with
  little movement keeps its cue, and a wearer who has stopped and stands loses it.

`advance` takes numbers or arrays, and has no branch on their values, so that it traces to ONNX.
"""

from typing import Any, Final, NamedTuple

from glocal.features.windows import HOP_S
from glocal.models.scorer import GateRule

GATE: Final = GateRule(
    on_foot_rate=0.04,
    on_foot_range=(-0.4, 3.3),
    likeness_rate=0.35,
    unsteadiness_gain=5.0,
    least_on_foot=0.12,
    on_foot_gain=0.28,
    start=0.58,
    hold=-0.5,
    reserve=4.0,
)


class GateState(NamedTuple):
    on_foot: Any = 0.0
    likeness: Any = 0.0
    reserve: Any = 0.0


def advance(
    xp: Any, rule: GateRule, likeness: Any, stepping: Any, freezing: Any, state: GateState
) -> tuple[Any, GateState]:
    """Whether the cue may be on, and the next state. `freezing` is 1 if a freeze was under way, or else 0."""
    on_foot = _within(xp, state.on_foot + rule.on_foot_rate * (stepping - state.on_foot), *rule.on_foot_range)
    alike = state.likeness + rule.likeness_rate * (likeness - state.likeness)
    reserve = xp.where(freezing > 0, state.reserve + HOP_S * (likeness - rule.hold), rule.reserve / 2)
    reserve = _within(xp, reserve, 0.0, rule.reserve)
    may_start = alike + rule.on_foot_gain * on_foot > rule.start
    is_open = (on_foot > rule.least_on_foot) & (may_start | (freezing * reserve > 0))
    return is_open, GateState(on_foot, alike, reserve)


def _within(xp: Any, value: Any, low: float, high: float) -> Any:
    return xp.where(value < high, xp.where(value > low, value, low), high)
