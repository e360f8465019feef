"""METEOR's alignment: equal words, then equal stems, then synonyms, each among the words left."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from vecmetric.kernels.jit import Array, kernel, subroutine, uint64
from vecmetric.kernels.lexical.crossings import NONE, Search
from vecmetric.kernels.lexical.links import Lexicon, link_equals, link_synonyms
from vecmetric.kernels.lexical.tokens import ABSENT, Tokens, copy_token, join_distinct, pair_ids
from vecmetric.kernels.threads import map_slices, run_interruptibly

_PREFIX_BUCKETS = 1 << 11  # Hash buckets for a word's first two letters: few English pairs collide.
_SENSE_BUCKETS = 1 << 13  # Hash buckets for word senses: far more than a sentence has.
_SLICE_TOKENS = 1 << 15  # Enough work to outweigh handing a slice to another thread.
_LONG = 1 << 12  # Time grows with the square of a pair's tokens; fewer than this end quickly.

LookUp = Callable[[str], Lexicon | None]


class _Memory(NamedTuple):
    """What the stages need beside a `Search`, and what the first leaves for the others."""

    partners: Array  # For each pair in turn: its hypothesis's partners, then its reference's.
    unmatched: Tokens  # Texts 2k and 2k + 1: the words of pair k that a later stage could match.
    positions: Array  # The position of each of those in its text.
    ids: Array  # The index of each of those among the distinct ones.
    words: Array  # The distinct ones, each followed by a space.
    scratch: Array  # Their hash table, and later each stem's place in a hypothesis.
    prefixes: Array  # For each side of a pair, a bit for each bucket of `_prefix_hash`.
    marks: Array  # For `link_synonyms`.

    @classmethod
    def for_size(cls, pairs: int, tokens: int, symbols: int) -> "_Memory":
        bounds, hashes, positions, ids = np.empty((4, tokens + 1), np.uint32)
        offsets = np.empty(2 * pairs + 1, np.int64)
        return cls(
            np.empty(tokens, np.int32),
            Tokens(np.empty(symbols, np.uint32), bounds, hashes, offsets),
            positions,
            ids,
            np.empty(symbols + tokens, np.uint32),
            np.empty(8 * tokens + 8, np.uint32),
            np.empty((2, _PREFIX_BUCKETS // 64), np.uint64),
            np.zeros(_SENSE_BUCKETS, np.int32),
        )


# To allocate these takes longer than to align a sentence, so short jobs reuse them. A job takes
# its own out of the list, so threads never share one.
_spare: list[tuple[_Memory, Search]] = []


def match_counts(
    hypotheses: Tokens,
    references: Tokens,
    left: Array,
    right: Array,
    look_up: LookUp,
    english_stems_only: bool,
) -> Array:
    """`(pairs, 4)`: matches, chunks, and the lengths of the hypothesis and of the reference.

    `look_up` gets the words that match no equal word, joined by spaces, and may return `None` if
    no two are related. With `english_stems_only`, it gets only those whose first letters also
    occur on the other side.
    """
    left, right = np.ascontiguousarray(left, np.int64), np.ascontiguousarray(right, np.int64)
    counts = np.empty((len(left), 4), np.int64)
    sides = hypotheses, references, _PREFIX_BUCKETS if english_stems_only else 1
    if len(left) * (len(hypotheses.symbols) + len(references.symbols)) <= _LONG:
        try:
            memory, search = _spare.pop()
        except IndexError:
            memory, search = _Memory.for_size(_LONG, _LONG, _LONG), Search.for_length(_LONG)
        _match(sides, (left, right, counts), look_up, memory, search, False)
        _spare.append((memory, search))
        return counts

    lengths = hypotheses.lengths(left) + references.lengths(right)
    widths = hypotheses.widths(left) + references.widths(right)

    def work(start: int, stop: int) -> None:
        part = slice(start, stop)
        batch, longest = (left[part], right[part], counts[part]), int(lengths[part].max())
        memory = _Memory.for_size(stop - start, int(lengths[part].sum()), int(widths[part].sum()))
        _match(sides, batch, look_up, memory, Search.for_length(longest), longest > _LONG)

    map_slices(work, len(left), _SLICE_TOKENS * len(left) // (int(lengths.sum()) + 1) + 1)
    return counts


def _match(
    sides: Any, batch: Any, look_up: LookUp, memory: _Memory, search: Search, is_long: bool
) -> None:
    """Runs the stages, which fill the counts of `batch`: `(left, right, counts)`."""
    if size := _run(_match_equals, (*sides, batch, memory), search, is_long):
        words = memory.words[: size - 1].tobytes().decode("utf-32-le", "surrogatepass")
        if lexicon := look_up(words):
            _run(_match_related, (batch[2], lexicon, memory), search, is_long)


def _run(stage: Callable[..., Any], arguments: Any, search: Search, is_long: bool) -> Any:
    if not is_long:
        return stage(*arguments, search)
    return run_interruptibly(lambda flag: stage(*arguments, search._replace(cancelled=flag)), True)


@subroutine
def _count(partners: Any, counts: Any) -> None:
    """Counts the matches, and the chunks: runs of matches that are adjacent in both texts."""
    matches = chunks = 0
    for i in range(len(partners) - 1):
        matches += partners[i] != NONE
        chunks += (partners[i] != NONE) & (partners[i + 1] != partners[i] + 1)
    counts[0], counts[1] = matches, chunks


@subroutine
def _prefix_hash(tokens: Tokens, t: int, buckets: int) -> int:
    """A hash below `buckets`, a power of two, that words with the same English stem share.

    Stemming keeps the first letter, and the second unless that is e, i or y, as in "dying".
    """
    start = tokens.bounds[t]
    is_short = tokens.bounds[t + 1] == start + 1
    first, second = tokens.symbols[start] | 32, tokens.symbols[start + 1 - is_short] | 32
    may_change = is_short | (second == ord("e")) | (second == ord("i")) | (second == ord("y"))
    return (first * 37 + (0 if may_change else second)) & (buckets - 1)


@kernel
def _match_equals(
    hyp: Tokens, ref: Tokens, buckets: int, batch: Any, memory: _Memory, search: Search
) -> int:
    """The exact stage. Returns the length of `memory.words`."""
    (left, right, counts), partners = batch, search.partners
    unmatched, prefixes = memory.unmatched, memory.prefixes
    start = size = unmatched.bounds[0] = unmatched.offsets[0] = 0
    for k in range(len(left)):
        text, other, rest = pair_ids(hyp, left[k], ref, right[k], right[k] + 1, search.scratch)
        n, m = len(text), len(other)
        for p in range(max(n, m) + 1):
            partners[0, p] = partners[1, p] = NONE
        link_equals(search, (text, other), rest)
        _count(partners[0, : n + 1], counts[k])
        counts[k, 2], counts[k, 3] = n, m
        bases, left_over = (hyp.offsets[left[k]], ref.offsets[right[k]]), (rest[:n], rest[n:])
        for side in range(2):
            tokens, count = ref if side else hyp, 0
            saved = memory.partners[start + side * n :]
            for p in range(m if side else n):
                saved[p], left_over[side][count] = partners[side, p], p
                count += partners[side, p] == NONE
            for word in range(_PREFIX_BUCKETS // 64):
                prefixes[side, word] = 0
            for p in left_over[side][:count]:
                bucket = _prefix_hash(tokens, bases[side] + p, buckets)
                prefixes[side, bucket >> 6] |= uint64(1) << uint64(bucket & 63)
        for side in range(2):
            tokens, count = ref if side else hyp, (m if side else n) - counts[k, 0]
            for p in left_over[side][:count]:
                bucket = _prefix_hash(tokens, bases[side] + p, buckets)
                if prefixes[1 - side, bucket >> 6] >> uint64(bucket & 63) & uint64(1):
                    copy_token(tokens, bases[side] + p, unmatched, size)
                    memory.positions[size] = p
                    size += 1
            unmatched.offsets[2 * k + side + 1] = size
        start += n + m
    return join_distinct(unmatched, memory.ids[:size], memory.words, memory.scratch)


@kernel
def _match_related(counts: Any, lexicon: Lexicon, memory: _Memory, search: Search) -> None:
    """The stem and synonym stages."""
    partners, offsets, stems = search.partners, memory.unmatched.offsets, lexicon.stems
    ids, stem_ids, stop = memory.ids, memory.scratch, 0
    has_synonyms = len(lexicon.senses) > 0 or len(lexicon.vectors) > 0
    for stem in range(len(stems)):
        stem_ids[stem] = ABSENT
    for k in range(len(counts)):
        first, middle, end = offsets[2 * k], offsets[2 * k + 1], offsets[2 * k + 2]
        n, size = counts[k, 2], counts[k, 2] + counts[k, 3]
        stop += size
        shared = False
        if len(stems):
            for t in range(first, middle):
                stem_ids[stems[ids[t]]] = t - first
            for t in range(middle, end):
                shared |= stem_ids[stems[ids[t]]] != ABSENT
        if shared or (has_synonyms and first < end):
            saved, scratch = memory.partners[stop - size : stop], search.scratch
            words, keys, rest = scratch[:size], scratch[size : 2 * size], scratch[2 * size :]
            for p in range(size):
                partners[int(p >= n), p - n * (p >= n)], keys[p] = saved[p], ABSENT
            partners[0, n] = partners[1, size - n] = NONE
            for t in range(first, end):
                p = memory.positions[t] + n * (t >= middle)
                words[p], keys[p] = ids[t], stem_ids[stems[ids[t]]] if shared else ABSENT
            if shared:
                link_equals(search, (keys[:n], keys[n:]), rest)
            if has_synonyms:
                link_synonyms(search, lexicon, (words[:n], words[n:]), memory.marks, rest)
            _count(partners[0, : n + 1], counts[k])
        for t in range(first, middle if len(stems) else first):
            stem_ids[stems[ids[t]]] = ABSENT
