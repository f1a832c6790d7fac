"""The colours of every plot and timeline."""

from typing import Final

# Okabe and Ito's palette, which colour-blind readers can tell apart. No plot relies on colour alone.
BLUE: Final = "#0072b2"
VERMILION: Final = "#d55e00"
GREEN: Final = "#009e73"
ORANGE: Final = "#e69f00"
PURPLE: Final = "#cc79a7"
SKY: Final = "#56b4e9"

INK: Final = "#17232e"
SOFT: Final = "#5a6a78"
IDLE: Final = "#b9c3cc"
LINE: Final = "#e1e6eb"
