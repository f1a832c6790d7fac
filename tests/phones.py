"""A report as a phone shows it."""

_SMALLEST = """() => Math.min(...[...document.querySelectorAll("main :is(text, span, th, td, p)")]
  .filter(node => node.getClientRects().length && node.textContent)
  .map(node => parseFloat(getComputedStyle(node).fontSize)
    * (node.ownerSVGElement?.getScreenCTM().a ?? 1)))"""


def smallest_text_on_a_phone(page):
    """In pixels, plots included. The page stays at a phone's width."""
    page.set_viewport_size({"width": 375, "height": 800})
    return page.evaluate(_SMALLEST)
