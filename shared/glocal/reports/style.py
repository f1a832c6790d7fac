"""The look of every plot, and turning one into SVG for a page."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final

import matplotlib.style
from markupsafe import Markup
from matplotlib.figure import Figure

from glocal.reports.palette import BLUE as BLUE
from glocal.reports.palette import GREEN as GREEN
from glocal.reports.palette import IDLE as IDLE
from glocal.reports.palette import INK as INK
from glocal.reports.palette import LINE, SOFT
from glocal.reports.palette import ORANGE as ORANGE
from glocal.reports.palette import PURPLE as PURPLE
from glocal.reports.palette import SKY as SKY
from glocal.reports.palette import VERMILION as VERMILION

WIDTH_IN: Final = 9.0

NARROW_IN: Final = 3.4
"""A plot this wide is readable on a phone, and three of them fit side by side on a laptop."""

_STYLE = {
    "axes.axisbelow": True,
    "axes.edgecolor": IDLE,
    "axes.labelcolor": SOFT,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": "medium",
    "font.size": 9,
    "grid.color": LINE,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "glocal",
    "text.color": INK,
    "text.parse_math": False,  # a patient's name may hold a $
    "xtick.color": IDLE,
    "xtick.labelcolor": SOFT,
    "ytick.color": IDLE,
    "ytick.labelcolor": SOFT,
}
_PATH = re.compile(r'(?<=<path d=")[^"]*')
_EXCESS = re.compile(r"(?<=\.\d)\d+|\s+(?=[A-Za-z])|(?<=[A-Za-z])\s+")


@contextmanager
def styled() -> Iterator[None]:
    """Draw in our style, whatever the user's matplotlibrc says. Also a decorator."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser sets the text, and has fonts for scripts that matplotlib's lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


@styled()
def inline_svg(figure: Figure, description: str) -> Markup:
    stream = io.StringIO()
    figure.savefig(stream, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    body = stream.getvalue().partition("<svg ")[2]
    # A tenth of a point is finer than a printer's dot, and less than half the bytes.
    body = _PATH.sub(lambda path: _EXCESS.sub("", path[0]), body)
    return Markup('<svg role="img" aria-label="{}" ').format(description) + Markup(body)
