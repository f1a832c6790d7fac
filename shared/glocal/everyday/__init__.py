"""Knowledge of everyday life, which keeps the cue off when the wearer is not freezing. See docs/everyday.md.

`shipped` holds windows of everyday movement. `fitting` learns a model's everyday heads from those and from
the fleet's vectors. `unsteadiness` tells a body's movement from steady shaking. From both, `gate` decides
when the cue may be on. `personal` checks that against one wearer's labelled freezes.
"""
