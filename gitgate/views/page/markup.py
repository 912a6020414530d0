"""HTML and SVG, in which a string is text unless `tag` made it."""

from collections.abc import Iterable
from html import escape

from gitgate.views.lines import plain

_LONGEST = 600  # characters of one text


class Markup(str):
    """Already escaped."""


Content = str | Iterable["Content"] | None


def tag(selector: str, *children: Content, **attributes: str | float | bool) -> Markup:
    """`selector` is the name and the classes, as in `p.quiet`. `aria_label` is `aria-label`."""
    name, *classes = selector.split(".")
    pairs = {"class": " ".join(filter(None, classes)) or False, **attributes}
    written = "".join(
        f' {key.replace("_", "-")}="{"" if value is True else _escaped(str(value))}"'
        for key, value in pairs.items()
        if value is not False
    )
    closing = "" if name == "meta" else f"</{name}>"
    return Markup(f"<{name}{written}>{_joined(children)}{closing}")


def whole(text: str) -> Markup:
    """Text that is of no use once cut, such as a command."""
    return Markup(escape(plain(text)))


def listing(selector: str, items: list[Content], total: int, where: str) -> Markup:
    """A list of the first of `total` items, which says where the others are."""
    rest = total - len(items)
    more = tag("li.cut", f"{rest:,} more left out: {where}") if rest > 0 else None
    return tag(selector, (tag("li", item) for item in items), more)


def _escaped(text: str) -> str:
    if (over := len(text) - _LONGEST) > 0:
        text = f"{text[:_LONGEST]}… ({over:,} more characters)"
    return whole(text)


def _joined(content: Content) -> str:
    if isinstance(content, str):
        return content if isinstance(content, Markup) else _escaped(content)
    return "".join(map(_joined, content or ()))
