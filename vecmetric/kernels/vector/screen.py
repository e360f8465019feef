"""One pass over texts that tells which of the exact checks could find anything in each."""

from typing import Any

import numpy as np

from vecmetric.kernels.jit import GOLDEN, Array, int64, kernel, subroutine, uint64

FLAGS = 0x0F  # The bits of a character's kind that pass to any text that has it.
IN_WORD, ALONE, KNOWN = 0x10, 0x20, 0x40  # It joins its neighbours; is a unit alone; has an entry.
POINT_BITS = 21  # A character's case folding has up to three code points, packed in one int64.


@subroutine
def _extended(hashed: Any, points: int) -> Any:
    """The hash of a word, after these packed code points. Equal words get equal hashes."""
    while points:
        hashed = (hashed + uint64(points & (1 << POINT_BITS) - 1)) * GOLDEN
        hashed ^= hashed >> uint64(32)
        points >>= POINT_BITS
    return hashed


@subroutine
def _split(text: Array, kinds: Array, folded: Array, units: Array) -> tuple[int, int]:
    """Fills `units` with the hashes of the text's units. Returns their count and the text's flags.

    The count is -1 if a character has no entry.
    """
    count = flags = previous = 0
    hashed = uint64(0)
    for point in text:
        kind = int64(kinds[point])
        if not kind:
            return -1, 0
        if kind & (IN_WORD | ALONE):
            continues = kind & previous & IN_WORD != 0
            hashed = _extended(hashed if continues else uint64(0), folded[point])
            count += not continues
            units[count - 1] = hashed
        flags, previous = flags | kind & FLAGS, kind
    return count, flags


@subroutine
def _has_copy(units: Array, slots: Array, in_a_row: int, apart: int) -> bool:
    """Whether what follows two units copies what last followed them, for long enough.

    That is for `apart` units; or back to back, for `in_a_row` units or from the text's start.
    """
    size = 8
    while size < 2 * len(units):
        size *= 2
    for slot in range(size):
        slots[slot] = -1
    for i in range(len(units) - 1):
        slot = int64((units[i] + uint64(3) * units[i + 1]) >> uint64(40)) & (size - 1)
        while slots[slot] >= 0:
            if units[slots[slot]] == units[i] and units[slots[slot] + 1] == units[i + 1]:
                break
            slot = (slot + 1) & (size - 1)
        earlier, slots[slot] = slots[slot], i
        if earlier >= 0:
            length, most = 2, min(apart, len(units) - i)
            while length < most and units[earlier + length] == units[i + length]:
                length += 1
            if length == apart or (length >= i - earlier and (length >= in_a_row or not earlier)):
                return True
    return False


@kernel
def screen(points: Array, offsets: Array, rules: Any, units: Array, flags: Array) -> bool:
    """Fills `flags` for each text. Returns false at a character that has no entry in `kinds`.

    A text gets the flags of its characters, `word_flag` if it has one of `words`, and `copy_flag`
    if it `_has_copy`. `words` are hashes. The scratch buffer `units` is left with the last text's.
    """
    (kinds, folded, words), (word_flag, copy_flag, in_a_row, apart) = rules
    for i in range(len(flags)):
        count, found = _split(points[offsets[i] : offsets[i + 1]], kinds, folded, units)
        if count < 0:
            return False
        matches = 0
        for word in words:
            for unit in range(count):
                matches += units[unit] == word
        found |= word_flag if matches else 0
        slots = units[count:].view(np.int32)
        flags[i] = found | (copy_flag if _has_copy(units[:count], slots, in_a_row, apart) else 0)
    return True
