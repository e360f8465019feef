"""One way to type spaces, quotes, dashes and widths, so that the vector metrics judge wording.

`Yes , please .` and `Ｙｅｓ，ｐｌｅａｓｅ．` both become `Yes, please.`. The chosen form is what
people type on an ASCII keyboard, except that Chinese and Japanese keep their own full stop.
What carries meaning stays: `-5` is not `- 5`, `2,5` is not `2, 5`, and `10²` is not `102`.
"""

import re
import unicodedata
from collections.abc import Callable

VERSION = "1"
"""Shown in signatures. Any change to what `normalize` returns needs a new one."""

_KANA = "\u3041-\u30fa\u30fc-\u30ff\u31f0-\u31ff"
_CJK = f"\u3005-\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff{_KANA}"
_HANGUL = "\u1100-\u11ff\u3130-\u318f\uac00-\ud7a3"
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻"
_FRACTIONS = "¼-¾⅐-⅞"

_SPACES = "\t\n\v\f\r\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)
# The soft hyphen, zero-width spaces, and marks of writing direction.
_INVISIBLE = (
    "\xad\u061c\u200b\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\u2066\u2067\u2068\u2069\ufeff"
)
# Latin ligatures, and the small, full-width and half-width forms.
_OTHER_WIDTHS = (*range(0xFB00, 0xFB07), *range(0xFE50, 0xFE6C), *range(0xFF01, 0xFFE7))
_PLAIN = {
    **dict.fromkeys(_SPACES, " "),
    **dict.fromkeys(_INVISIBLE, ""),
    **dict.fromkeys("“”„‟«»″〝〞〟「」《》״", '"'),
    **dict.fromkeys("‘’‚‛‹›′ʼʻ´『』〈〉׳", "'"),
    **dict.fromkeys("‐‑‒–−", "-"),
    **dict.fromkeys("―⸺", "—"),
    **dict.fromkeys("…⋯", "..."),
    "【": "[",
    "】": "]",
    "〔": "[",
    "〕": "]",
    "〜": "~",
    "・": "·",
    "‧": "·",
}
_PLAIN |= {
    chr(point): unicodedata.normalize("NFKC", chr(point)).translate(str.maketrans(_PLAIN))
    for point in _OTHER_WIDTHS
}
_VARIANTS = re.escape("".join(_PLAIN))
_VARIANT = re.compile(f"[{_VARIANTS}]")
# A full-width mark holds its own space, which must be written out between words of usual width.
_NARROW = rf"[^\W{_HANGUL}\uff01-\uffe6]"
_WIDE_MARK = re.compile(rf"[，：；！？）](?={_NARROW})(?<!\d[，：](?=\d))|（(?<={_NARROW}.)")

# Most texts need no change. This finds every character that a rule might act on, unless it is a
# common mark in its ordinary place, such as a comma that follows a word and precedes a space.
_SUSPECT = re.compile(
    rf"""[!"$%'(),./:;<?@\-\[\]_`{{}}¿¡£€¥°—。、،؛؟।॥\u200c\u200d{_SUPERSCRIPTS}{_FRACTIONS}{_VARIANTS}{_CJK}]
    (?<!\S[.,:;!?%)](?=\ \w|\Z)) (?<!\w[-./:](?=\w)) (?<!\w\w'(?=\w)) (?<![^\WnN]'(?=\w))
    (?<!\S\ -(?=\ [^\W\d])) (?<!\d,(?=\d))
    (?<!\ [("$](?=\w)) (?<!\w"(?=\ \w|[.,]|\Z)) (?<!\w[.,!?)](?=[".,](?:\ \w|\Z)))
    (?<![.,!?]"(?=\ \w|\Z)) (?<!\A"(?=\w))""",
    re.VERBOSE,
)


def _dash(match: re.Match[str]) -> str:
    """An em dash stands between spaces, unless it is a minus sign or joins a range of numbers."""
    before = match.string[max(match.start() - 1, 0) : match.start()]
    after = match.string[match.end() : match.end() + 1]
    return "-" if after.isdigit() and (before in " (" or before.isdigit()) else " - "


Rule = tuple[str, re.Pattern[str], str | Callable[[re.Match[str]], str]]


def _rules(*rules: tuple[str, str, str | Callable[[re.Match[str]], str]]) -> list[Rule]:
    """Each rule is a string without which it cannot match, a pattern, and the replacement."""
    return [(needed, re.compile(pattern), replacement) for needed, pattern, replacement in rules]


# The joiners shape words in the scripts from Arabic to Mongolian, and U+200D also builds emoji.
_SHAPED = "\u0620-\u18af"
_EMOJI = "\u2600-\u2bff\ufe0f\U0001f000-\U0001faff"
_SIGN_RULES = _rules(
    ("\u200c", f"\u200c(?:(?<![{_SHAPED}].)|(?![{_SHAPED}]))", ""),
    ("\u200d", f"\u200d(?<![{_SHAPED}{_EMOJI}].)", ""),
    ("。", rf"。(?=[^\W{_CJK}])", ". "),
    ("。", "。", "."),
    ("、", rf"、(?=[^\W{_CJK}])", ", "),
    ("、", "、", ","),
    ("`", r"`(?<=\w`)(?=(?:s|t|d|m|re|ve|ll)\b(?!`))", "'"),
    ("`", r"``(?<!```)(?!`)", '"'),
    ("''", r"''(?<!''')(?!')", '"'),
    ("—", "—+", _dash),
    ("--", r"--(?:(?<=\w--)(?=\w)|(?<![^ ]--)-?(?![^ ]))", _dash),
)
# Subword vocabularies read a raised digit or a fraction as more digits of the number before it.
_RAISED = re.compile(rf"[{_SUPERSCRIPTS}{_FRACTIONS}](?<=\d.)[{_SUPERSCRIPTS}]*")
_LOWERED = str.maketrans(_SUPERSCRIPTS, "0123456789-")

_SPACING_RULES = _rules(
    ("'", r" (?<=\w )(?=(?:n't|N'T)\b)", ""),  # do n't
    (" :", r" : (?<=\d : )(?<!\d{3} : )(?=\d\d\b)", ":"),  # 10 : 30
    ("-", r" - (?<=\d - )(?=\d)", "-"),  # 1990 - 1995
    ("/", r" /(?: |(?=/))", "/"),
    ("_", r" _ (?<=\w _ )(?=\w)", "_"),
    ("@", r"@ (?=[^\W\d])", "@"),
    (">", r"<(?: ?/)? ?\w+ >", lambda tag: tag[0].replace(" ", "")),
    ("°", r" (?<=\d )(?=°)| (?<=° )(?=[CFС]\b)", ""),
    # Not before .5, .NET, != or the smiley :-)
    (" ", r" (?=[,)\]}،؛؟।॥]|%(?![\w(])|[!?](?![\w=])|\.(?![\w/])|[:;](?![\w()/-]))", ""),
    ("(", r"\((?<![:;-]\() ", "("),
    *((mark, rf"{re.escape(mark)} ", mark) for mark in "[{¿¡"),
    *((sign, rf"{re.escape(sign)}(?<!\d.)(?<!\d .) (?=\d)", sign) for sign in "$£€¥"),
    (",", rf",(?=[^\W\d_{_CJK}])", ", "),
    ("....", r"\.{6}(?<!\.{7})(?!\.)", "..."),  # Chinese doubles its ellipsis.
)

# What follows the apostrophe of an English contraction. Dutch has 's as a word of its own.
_CONTRACTION = re.compile(
    r"(?:s(?! (?:ochtend|morgen|middag|avond|nacht|wereld|land)s)|d|m|re|ve|ll"
    r"|(?<=n ' )t|(?<=n ')(?<!\bin ')(?<!van ')(?<!aan ')t)\b(?!['-])",
    re.IGNORECASE,
)
# The French, Italian and Catalan words that lose their last vowel before another.
_ELIDED = re.compile(
    r"\b(?:[cdjlmnst]|\w*qu|aujourd|(?:d[ae]|ne|su|a|que)ll|un|quest|anch|senz|tutt|dov)\Z",
    re.IGNORECASE,
)
_UKRAINIAN = re.compile("(?<=[бвмпрф] ' )[яюєї]")
_VOWEL = re.compile("[18aeiouyhàâäéèêëíîïóôöúùûüœæ]", re.IGNORECASE)
_CLOSING_MARK = re.compile(r"\Z|[,;:!?)\]]|\.(?![.\w])")
# Only an apostrophe beside a space, or a double quote that touches no word, can need joining.
_LOOSE_QUOTE = re.compile(r"""'(?: |(?<= '))|"(?<![^ (\[:']")(?!\w)""")

_HAS_CJK = re.compile(f"[{_CJK}]")
_HAS_KANA = re.compile(f"[{_KANA}]")
# A whole run of spaces and marks beside a Han or kana character. Korean spaces its Han words.
_CJK_GAP = re.compile(
    rf"\W(?:(?<=[{_CJK}].)\W*+(?![{_HANGUL}])|(?<!\W.)(?<![{_HANGUL}].)\W*+(?=[{_CJK}]))"
)
_LONE_STOP = re.compile(r"\.(?<!\.\.)(?!\.)")
_MOST_PASSES = 5  # Real text settles in one or two. The limit keeps the time linear.


def normalize(text: str) -> str:
    """`text` in Unicode NFC, with one form for each kind of space, quote, dash and ellipsis."""
    text = unicodedata.normalize("NFC", text).strip()
    if _is_clean(text):
        return text
    if not text.isascii() and not _has_cjk(text):
        text = _WIDE_MARK.sub(lambda mark: " (" if mark[0] == "（" else mark[0] + " ", text)
    text = plain_characters(text).strip()
    if _is_clean(text):
        return text
    text = _retype_signs(text)
    for _ in range(_MOST_PASSES):
        # Closing one gap can bring two signs together, as in `. . .`.
        spaced = _respace(text)
        if spaced == text or (spaced := _retype_signs(spaced)) == text:
            break
        text = spaced
    return _cjk_stops(text) if _has_cjk(text) else text


def plain_characters(text: str) -> str:
    """The step of `normalize` that reads each character alone. Later ones change no letter."""
    return unicodedata.normalize("NFC", _VARIANT.sub(lambda match: _PLAIN[match[0]], text))


def _is_clean(text: str) -> bool:
    return "  " not in text and not _SUSPECT.search(text)


def _apply(rules: list[Rule], text: str) -> str:
    for needed, pattern, replacement in rules:
        if needed in text:
            text = pattern.sub(replacement, text)
    return text


def _retype_signs(text: str) -> str:
    text = _apply(_SIGN_RULES, text)
    if not text.isascii():
        text = unicodedata.normalize("NFC", _RAISED.sub(_set_apart, text))
    return " ".join(text.split()) if "  " in text else text.strip()


def _set_apart(match: re.Match[str]) -> str:
    """`10²` becomes `10^2`, and `1½` becomes `1 ½`."""
    return "^" + match[0].translate(_LOWERED) if match[0][0] in _SUPERSCRIPTS else " " + match[0]


def _respace(text: str) -> str:
    if " " in text and ('"' in text or "'" in text) and _LOOSE_QUOTE.search(text):
        text = _attach_quotes(text)
    text = _apply(_SPACING_RULES, text)
    if " " in text and _has_cjk(text):
        return _CJK_GAP.sub(lambda gap: gap[0].replace(" ", ""), text)
    return text


def _attach_quotes(text: str) -> str:
    """Join each quote to the words that it encloses, and each apostrophe to its word."""
    inside = {'"': False, "'": False}
    needless = set()
    for match in re.finditer("[\"']", text):
        mark, at = match[0], match.start()
        left, right = text[at - 1 : at] == " ", text[at + 1 : at + 2] == " "
        # Twelve characters hold the longest word that the rules look for.
        before, after = text[max(at - 12, 0) : at - left], at + 1 + right
        if mark == "'" and _is_apostrophe(text, before, after, left, right, inside[mark]):
            needless |= {at - 1, at + 1}
            continue
        free_left = left or not before or before[-1] in ("([" if inside[mark] else "([:'")
        free_right = right or bool(_CLOSING_MARK.match(text, after))
        if free_left and free_right:
            opens = _opens(text, mark, before, after, inside[mark])
            needless.add(at + 1 if opens else at - 1)
        else:
            opens = free_left or (not free_right and not inside[mark])
        inside[mark] = opens
    cuts = [at for at in sorted(needless) if text[at : at + 1] == " "]
    return "".join(text[a + 1 : b] for a, b in zip([-1, *cuts], [*cuts, len(text)], strict=True))


def _is_apostrophe(
    text: str, before: str, after: int, left: bool, right: bool, inside: bool
) -> bool:
    """Whether a single quote belongs within a word: `it 's`, `l' homme` or `Ankara ' da`."""
    following = text[after : after + 1]
    if not (before[-1:].isalnum() and following.isalnum()):
        return False
    if not (left or right) or (left and _CONTRACTION.match(text, after)):
        return True
    if inside or not right:
        return False
    if (_ELIDED.search(before) and _VOWEL.match(following)) or _UKRAINIAN.match(text, after):
        return True
    word = before.rpartition(" ")[2]
    return left and following.islower() and not word.islower() and not word.endswith("s")


def _opens(text: str, mark: str, before: str, after: int, inside: bool) -> bool:
    """Whether a quote that touches no word opens a quotation. It may have begun in another text."""
    if not before or before[-1] in "([":
        return True
    if inside or _CLOSING_MARK.match(text, after):
        return False
    if before[-1] in ",.!?":  # Either `said , " We` or `done , " she said`.
        return not text[after].islower() and (before[-1] == "," or text.find(mark, after) >= 0)
    return mark == '"' or not before.endswith("s") or text.find(mark, after) >= 0


def _has_cjk(text: str) -> bool:
    return not text.isascii() and _HAS_CJK.search(text) is not None


def _cjk_stops(text: str) -> str:
    """Chinese and Japanese have a full stop of their own, and Japanese has its own comma."""
    comma = "、" if _HAS_KANA.search(text) else ","

    def retype(gap: re.Match[str]) -> str:
        marks = gap[0].replace(",", comma)
        return _LONE_STOP.sub("。", marks) if ".." in marks else marks.replace(".", "。")

    return _CJK_GAP.sub(retype, text)
