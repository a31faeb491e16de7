"""Takes out of copied text what terminals, log files, chats and PDFs have put into it."""

import html
import re
import unicodedata
from urllib.parse import unquote

_ENTITY = re.compile(r"&#?\w{1,8};")
_CODE_POINT = re.compile(r"\\{1,8}(?:u([0-9a-fA-F]{4})|u\{([0-9a-fA-F]{1,4})\}|x([0-9a-fA-F]{2}))")
_LINE_ESCAPE = re.compile(r"\\{1,8}[nrt]")
_MARKDOWN_ESCAPE = re.compile(r"\\(?=[_.-])")

# The escape character, and how shells, syslog, pagers and fonts spell it.
_ESC = r"(?:[\x1b␛←\ufffd]|\\{1,8}(?:0?33|[eE])|\^\[|#033|<?ESC>?|<0x1[bB]>)"
_BELL = r"(?:[\x07\x9c␇]|\\{1,8}(?:0?07|a)|\^G|#007)"
# Titles and links (OSC), and colours. These take no room, so they may be in the middle of an id.
_STYLE = re.compile(
    rf"(?:{_ESC}\]|\x9d)\d[^\n\]\x9d]{{0,2048}}?(?:{_BELL}|{_ESC}\\{{1,8}})"
    rf"|(?:{_ESC}\[|\x9b)[\d;:]{{0,64}}[mK]|{_ESC}\(B"
    r"|(?:\[\d[\d;]{0,64}m|(?<=\w)\[m|\[m(?=\[K))(?:\[K)?"  # with the escape character lost
)
_CURSOR_MOVE = re.compile(rf"(?:{_ESC}\[|\x9b)[0-?]{{0,64}}[@-~]")

_INVISIBLE = re.compile("[\u034f\ufe00-\ufe0f\u00b2\u00b3\u00b9\u2070-\u2079]")  # and footnotes
_LINE_BREAK = re.compile("\r\n?|[\v\f\x85\u2028\u2029]")
_DASH_BETWEEN_WORDS = re.compile(r"(?<![\da-f]{4})\u2014(?!\d)|\u2014(?!\d|[\da-f]{4})|\.\.+|…")
_UNUSUAL = re.compile(r"[^\n -~]")


def plain_text(copied: str) -> str:
    """The text as its reader saw it, with plain letters, hyphens, spaces and line breaks."""
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), unquote(copied))
    text = _CODE_POINT.sub(lambda code: chr(int(code[1] or code[2] or code[3], 16)), text)
    text = _CURSOR_MOVE.sub(" ", _STYLE.sub("", text))
    text = _LINE_ESCAPE.sub(" ", _MARKDOWN_ESCAPE.sub("", text))
    text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    text = _DASH_BETWEEN_WORDS.sub(" ", _LINE_BREAK.sub("\n", text))
    return _UNUSUAL.sub(_plain_character, text).strip()


def _plain_character(match: re.Match[str]) -> str:
    char = match[0]
    category = unicodedata.category(char)
    if category == "Pd" or char in "\u2212\u2043":
        return "-"
    if char.isspace():
        return " "
    if category in ("Cc", "Cf", "Cs"):
        return ""
    plain = unicodedata.normalize("NFKC", char)  # ligatures and full-width forms
    return plain if plain.isascii() else char
