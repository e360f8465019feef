"""SentencePiece's unigram segmentation: Viterbi over a trie of pieces."""

import numpy as np

from vecmetric.kernels.jit import GOLDEN, Array, kernel, subroutine

_WORD_START = 0x2581  # "▁", which SentencePiece puts before each word.
_UNKNOWN_SCORE = -30.0  # A log probability below any real piece's.
_PIECE_BITS = 19  # With a 22-bit node and a 21-bit code point, an edge fits into an int64.
MOST_CHARACTERS = 1 << 21  # In all the pieces together: each may need a node of its own.


@subroutine
def _find_edge(edges: Array, node: int, point: int) -> tuple[int, int]:
    """The slot that holds the edge from `node` by `point`, or the empty one that would; its key."""
    key = (node + 1) << 21 | point
    mask = len(edges) - 1
    slot = np.int64(np.uint64(key) * GOLDEN >> np.uint64(40)) & mask
    while edges[slot] >> _PIECE_BITS != key and edges[slot] != 0:
        slot = (slot + 1) & mask
    return slot, key  # type: ignore[return-value]


@kernel
def build_trie(points: Array, offsets: Array, edges: Array) -> None:
    """Fills `edges`, a zeroed hash table. An entry packs its key, and the piece that ends there
    plus 1. A node is its slot plus 1."""
    for piece in range(len(offsets) - 1):
        node = np.int64(0)
        for at in range(offsets[piece], offsets[piece + 1]):
            slot, key = _find_edge(edges, node, np.int64(points[at]))
            edges[slot] |= key << _PIECE_BITS
            node = slot + 1
        if node:
            edges[node - 1] |= piece + 1


@subroutine
def _is_separator(point: int) -> bool:
    """Spaces, controls and zero-width marks, in text that is already in NFKC."""
    if point < 0xA0:
        return point <= 0x20 or point >= 0x7F
    return 0x200B <= point <= 0x200F or point in (0x1680, 0x2028, 0x2029, 0x2581, 0xFEFF, 0xFFFD)


@subroutine
def _segment_word(word: Array, edges: Array, scores: Array, best: Array, back: Array) -> None:
    """Viterbi over the word-start mark and `word`: `back[end]` is the best `[start, piece]`."""
    length = len(word) + 1
    best[0] = 0.0
    for end in range(1, length + 1):
        best[end] = -np.inf
    for start in range(length):
        node = np.int64(0)
        for end in range(start + 1, length + 1):
            point = np.int64(word[end - 2]) if end > 1 else _WORD_START
            slot, _ = _find_edge(edges, node, point)
            piece = (edges[slot] & (1 << _PIECE_BITS) - 1) - 1
            if piece >= 0 or end == start + 1:
                score = best[start] + (scores[piece] if piece >= 0 else _UNKNOWN_SCORE)
                if score > best[end]:
                    best[end] = score
                    back[end, 0] = start
                    back[end, 1] = piece if piece >= 0 else len(scores) + point
            if edges[slot] == 0:
                break
            node = slot + 1


@kernel
def segment(
    points: Array,
    offsets: Array,
    edges: Array,
    scores: Array,
    seen: Array,
    best: Array,
    back: Array,
    tokens: Array,
    bounds: Array,
) -> None:
    """Writes `[piece, start, stop]` rows to `tokens`, and where each text's rows end to `bounds`.

    A character in no piece gets the id `len(scores)` plus its code point. `seen` is a zeroed
    table of rows `[start, length, first token, tokens]`, which remembers the latest word of each
    hash so that frequent words are segmented once. `best` and `back` are scratch buffers.
    """
    count = 0
    for text in range(len(offsets) - 1):
        start = offsets[text]
        while start < offsets[text + 1]:
            stop, hashed = start, np.uint64(0)
            while stop < offsets[text + 1] and not _is_separator(np.int64(points[stop])):
                hashed = (hashed + np.uint64(points[stop])) * GOLDEN
                stop += 1
            length = stop - start
            slot = np.int64(hashed >> np.uint64(40)) & (len(seen) - 1)
            earlier, same = seen[slot, 0], 0
            if seen[slot, 1] == length:
                while same < length and points[earlier + same] == points[start + same]:
                    same += 1
            if length and same == length:
                for token in range(seen[slot, 2], seen[slot, 2] + seen[slot, 3]):
                    tokens[count, 0] = tokens[token, 0]
                    tokens[count, 1] = tokens[token, 1] + start - earlier
                    tokens[count, 2] = tokens[token, 2] + start - earlier
                    count += 1
            elif length:
                _segment_word(points[start:stop], edges, scores, best, back)
                pieces, end = 0, length + 1
                while end:
                    pieces, end = pieces + 1, back[end, 0]
                end = length + 1
                for token in range(count + pieces - 1, count - 1, -1):
                    tokens[token, 0] = back[end, 1]
                    tokens[token, 1] = start + max(back[end, 0] - 1, 0)
                    tokens[token, 2] = start + end - 1
                    end = back[end, 0]
                seen[slot, 0], seen[slot, 1] = start, length
                seen[slot, 2], seen[slot, 3] = count, pieces
                count += pieces
            start = stop + 1
        bounds[text + 1] = count


@kernel
def number_distinct(ids: Array, slots: Array, distinct: Array) -> int:
    """Replaces each id by its place in `distinct`, which is filled in order of first use.

    `slots` is a zeroed hash table with more slots than there are distinct ids. Returns their count.
    """
    count, mask = 0, len(slots) - 1
    for token in range(len(ids)):
        slot = ids[token] & mask
        while slots[slot] and distinct[slots[slot] - 1] != ids[token]:
            slot = (slot + 1) & mask
        if not slots[slot]:
            distinct[count] = ids[token]
            count += 1
            slots[slot] = count
        ids[token] = slots[slot] - 1
    return count


@kernel
def assign_rows(segmented: tuple, table: tuple, count: int, rows: Array, lengths: Array) -> tuple:
    """Fills `rows` with the place of each token's id in `listed`, and `lengths` for each text.

    `segmented` is what `segment` wrote. `listed` has `count` ids, and gets the new ones. Returns
    the new count and the highest id, or -1 and 0 if they do not fit. An entry of `places` is
    trusted only where `listed` confirms it, so a call whose count is not kept leaves no trace.
    """
    (tokens, bounds), (places, listed), highest = segmented, table, 0
    for text in range(len(lengths)):
        lengths[text] = bounds[text + 1] - bounds[text]
    for token in range(len(rows)):
        piece = tokens[token, 0]
        row, highest = places[piece], max(highest, piece)
        if row >= count or listed[row] != piece:
            if count == len(listed):
                return -1, 0
            row = places[piece] = count
            listed[row] = piece
            count += 1
        rows[token] = row
    return count, highest
