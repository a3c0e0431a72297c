"""Hashtags, as twitter-text defines them, in plain text or HTML."""

import html

import polars as pl

SIGN = r"[#\uff03]"
LETTER = r"\p{L}\p{M}"
WORD = LETTER + (
    r"\p{Nd}_\xb7\u05be\u05f3\u05f4\u0f0b\u0f0c\u200c\u200d"
    r"\u3003\u301c\u309b\u309c\u30a0\u30fb\ua67e\uff5e"
)
LINK = r"(?:://|[a-zA-Z\d]\.[a-zA-Z]{2,}(?::\d+)?[/?])[!-~\p{Latin}\p{Cyrillic}]*"
# polars can't look around, so a candidate takes in whatever would rule it out.
CANDIDATE = rf"{LINK}|[{WORD}&--\ufe0e\ufe0f]?{SIGN}[{WORD}]+(?:{SIGN}[{WORD}]*|{LINK})*"
HASHTAG = rf"^{SIGN}(?:[{WORD}--{LETTER}]+[{LETTER}]|[{LETTER}--\ufe0f\u20e3])[{WORD}]*$"
INLINE = r"(?i)</?(?:span|b|i|em|strong|wbr)(?:\s[^<>]*)?/?>"
BREAK = r"""(?is)<(?:style|script)\b[^<]*|</?\w+(?:\s+[\w:-]+(?:=(?:"[^"]*"|[^\s>]+))?)*\s*/?>"""


def hashtags(text: pl.Series) -> pl.Series:
    text = text.str.replace_all(INLINE, "").str.replace_all(BREAK, " ")
    escaped = text.str.contains(r"&#?\w+;").arg_true()
    text.scatter(escaped, pl.Series(map(html.unescape, text.gather(escaped)), dtype=pl.String))
    tags = pl.element().filter(pl.element().str.contains(HASHTAG)).str.slice(1)
    return text.str.extract_all(CANDIDATE).list.eval(tags)
