"""Filling a report's template. The result is one file that loads nothing and runs nothing."""

from collections.abc import Mapping
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from glocal import __version__
from glocal.programs.console import printable


def render(package: str, template: str, context: Mapping[str, object]) -> bytes:
    """A template from `package`, which extends frame.html. Pass users' names through its `name` filter."""
    environment = Environment(
        loader=ChoiceLoader(
            [PackageLoader(package, "templates"), PackageLoader("glocal.reports", "templates")]
        ),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(svg=_svg, name=printable)
    return environment.get_template(template).render(context, glocal_version=__version__).encode()


def _svg(figure: Any, description: str) -> str:
    from glocal.reports.style import inline_svg  # a page with no plot need not import matplotlib

    return inline_svg(figure, description)
