"""Reads Markdown, by way of HTML."""

import re

from markdown_it import MarkdownIt

from esgscore.documents.html import html_blocks
from esgscore.documents.model import Block

_FRONT_MATTER = re.compile(r"\A---\s*\n\w[\w-]*:.*?\n---[ \t\r]*$", re.DOTALL | re.MULTILINE)


def markdown_blocks(text: str) -> list[Block]:
    parser = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"])
    # Fenced code is not prose. Indented text often is, so it stays.
    parser.add_render_rule("fence", lambda *_: "")
    return html_blocks(parser.render(_FRONT_MATTER.sub("", text)))
