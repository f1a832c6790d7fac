# %% [markdown]
# # From a DataFrame to a plot of detections
#
# Run it as a script, or cell by cell in VS Code, Spyder or Jupyter (through Jupytext).
# The wearers are synthetic: put `pd.read_csv(...)` of your own recordings in place of `visit`.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import glocal
from glocal_sim.synthetic import synthetic_wearer


def visit(seed: int, minutes: int) -> pd.DataFrame:
    """A time column, x, y and z for a sensor on each ankle, and 1 where the wearer was frozen."""
    walk = synthetic_wearer(seed, minutes, ["left_ankle", "right_ankle"], rate_hz=100)
    names = [f"{sensor}_{axis}_g" for sensor in walk.sensors for axis in "xyz"]
    table = pd.DataFrame(walk.accel_g.reshape(len(walk), -1), columns=names)
    return table.assign(time_s=walk.time_s, freeze=walk.label)


# %% Train on three labelled patients.
model = glocal.train([visit(seed, minutes=6) for seed in range(3)])
print(model)

# %% A new patient: the cue that they would get live, and their episodes as found afterwards.
table = visit(seed=3, minutes=2)
recording = glocal.read(table)
decisions = glocal.detect(recording, model).to_pandas()
outcome = glocal.analyse(recording, model)
episodes = outcome.to_pandas()
print(episodes[["start_s", "end_s", "confidence"]])
print(f"{outcome.percent_frozen:.0f}% frozen, and {table.freeze.mean():.0%} labelled so")

# %% Plot them.
figure, (signal, score, spans) = plt.subplots(
    3, sharex=True, figsize=(9, 5), height_ratios=[3, 2, 1.5], layout="constrained"
)
size_g = np.linalg.norm(table.filter(like="left_ankle"), axis=1)
signal.plot(table.time_s, size_g, color="0.3", linewidth=0.5)
signal.set(title="A synthetic wearer", ylabel="left ankle, g")
score.plot(decisions.time_s, decisions.score)
score.axhline(0, color="0.6", linestyle=":")
score.set(ylabel="log odds of a freeze")
spans.fill_between(table.time_s, 1.6, 2.4, where=table.freeze == 1, color="0.5")
spans.fill_between(decisions.time_s, 0.6, 1.4, where=decisions.cue == 1, color="tab:orange")
spans.barh(0, episodes.duration_s, left=episodes.start_s)
spans.set(yticks=[2, 1, 0], yticklabels=["labelled", "live cue", "episodes"], xlabel="time, s")
figure.savefig("detections.png", dpi=120)
print("Wrote detections.png")
