"""A web page as Markdown: the text that a reader would see, with its headings, tables, links and code.

Its libraries are slow to import.
"""

import re
import textwrap
from contextlib import suppress
from urllib.parse import urljoin

from bs4 import BeautifulSoup, Tag
from markdownify import ATX, MarkdownConverter

UNSEEN = ("script", "style", "noscript", "template", "svg", "iframe", "select")
_RAISED = re.compile(r"vertical-align:\s*super|(?<![\w-])top:\s*-0?\.\d+em")
_CLASS_RULE = re.compile(r"\.([\w-]{1,100})\s*\{([^{}]*)")
_NUMBER = re.compile(r"\d{1,9}")


class _Converter(MarkdownConverter):
    """It takes an item's number from `value`, since counting anew for each item takes quadratic time."""

    def convert_li(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        if not text.strip():
            return "\n"
        marker = f"{el['value']}. " if el.parent and el.parent.name == "ol" else "- "
        return marker + textwrap.indent(text.strip(), " " * len(marker)).lstrip() + "\n"

    def convert_img(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return str(el.get("alt", ""))


def readable(html: str, address: str, style_sheet: str = "") -> str:
    """It is slow on a large page, so call it in a thread."""
    # Python's own parser garbles tables whose cells are not closed.
    page = BeautifulSoup(f"<html>{html}", "lxml")
    rules = _CLASS_RULE.findall(style_sheet + "".join(style.text for style in page.find_all("style")))
    raised = {name for name, rule in rules if _RAISED.search(rule)}
    for span in page.find_all("span"):
        if raised.intersection(span.get_attribute_list("class")) or _RAISED.search(str(span.get("style"))):
            span.name = "sup"
    for element in page.find_all(UNSEEN):
        element.decompose()
    for link in page.find_all("a", href=True):
        link["href"] = _absolute(str(link["href"]), address)
    for ordered in page.find_all("ol"):
        _number_items(ordered)
    converter = _Converter(
        heading_style=ATX,
        sup_symbol="<sup>",
        sub_symbol="<sub>",
        escape_asterisks=False,
        escape_underscores=False,
    )
    try:
        return converter.convert_soup(page).strip()
    except RecursionError:  # elements nested hundreds deep
        return page.get_text(" ", strip=True)


def _number_items(ordered: Tag) -> None:
    """Gives each item the number that a browser shows, as its `value`."""
    items = ordered.find_all("li", recursive=False)
    is_reversed = ordered.has_attr("reversed")
    number = _number(ordered.get("start"), len(items) if is_reversed else 1)
    for item in items:
        number = _number(item.get("value"), number)
        item["value"] = str(number)
        number += -1 if is_reversed else 1


def _number(written: object, default: int) -> int:
    return int(str(written)) if _NUMBER.fullmatch(str(written)) else default


def _absolute(target: str, address: str) -> str:
    """Nothing, for a link that leads to no other page, and to no mailbox."""
    with suppress(ValueError):
        url = urljoin(address, target)
        if url.startswith(("http", "mailto:")) and not target.startswith("#"):
            return url
    return ""
