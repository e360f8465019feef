"""Whether a tab-separated file has quoted cells."""

import re

_QUOTED = r'"(?:[^"]|"")*+"'
_QUOTED_CELL = re.compile(_QUOTED)
_QUOTED_TABLE = re.compile(rf'(?:(?:{_QUOTED}|[^"\t\n]*+)[\t\n])*+')


def has_quoted_cells(lines: list[str]) -> bool:
    """Whether a program put the quotes into these tab-separated lines, the first a header.

    Corpora use quotes as text, while Excel, pandas and R wrap cells in them. So every quote must
    be one that such a program could have written, and one of their habits must show.
    """
    if lines[0].lstrip().startswith('"'):
        return True
    text = "\n".join(lines) + "\n"
    if '"' not in text or not _QUOTED_TABLE.fullmatch(text):
        return False
    if len({line.count("\t") for line in lines if line.strip()}) > 1:
        return True  # A quoted cell holds a tab or a line break.
    cells = re.split("[\t\n]", text)
    quoted = [cell for cell in cells if '"' in cell]
    if not all(map(_QUOTED_CELL.fullmatch, quoted)):
        return False  # A quotation in the text runs over several segments.
    if any('""' in cell[1:-1] for cell in quoted):
        return True
    # Excel quotes exactly the cells that hold a list separator.
    return any(all((mark in cell) == ('"' in cell) for cell in cells) for mark in ",;")
