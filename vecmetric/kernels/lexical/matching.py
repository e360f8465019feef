"""METEOR's alignment: equal words, then equal stems, then synonyms, each among the words left."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from vecmetric.kernels.jit import Array, kernel, subroutine
from vecmetric.kernels.lexical.crossings import NONE, Search
from vecmetric.kernels.lexical.links import Lexicon, link_equals, link_synonyms
from vecmetric.kernels.lexical.tokens import ABSENT, Tokens, copy_token, pair_ids, vocabulary
from vecmetric.kernels.threads import map_slices, run_interruptibly

_PREFIX_BUCKETS = 1 << 11  # Hash buckets for a word's first two letters: few English pairs collide.
_SENSE_BUCKETS = 1 << 13  # Hash buckets for word senses: far more than a sentence has.
_SLICE_TOKENS = 1 << 15  # Enough work to outweigh handing a slice to another thread.
_LONG = 1 << 12  # Time grows with the square of a pair's tokens; fewer than this end quickly.


class _Pairs(NamedTuple):
    """Pairs between two stages. Pair k has `partners[starts[k]:starts[k + 1]]`: both sides'."""

    starts: Array
    lengths: Array  # How many of those are the hypothesis's.
    partners: Array
    unmatched: Tokens  # Texts 2k and 2k + 1: the words of pair k that a later stage could match.
    positions: Array  # The position of each of those in its text.
    counts: Array


def match_counts(
    hypotheses: Tokens,
    references: Tokens,
    left: Array,
    right: Array,
    look_up: Callable[[list[str]], Lexicon],
    english_stems_only: bool,
) -> Array:
    """`(pairs, 2)`: matches and chunks. Only words that match no equal word are looked up.

    With `english_stems_only`, only those whose first letters also occur on the other side are.
    """
    left, right = np.ascontiguousarray(left, np.int64), np.ascontiguousarray(right, np.int64)
    counts = np.empty((len(left), 2), np.int64)
    lengths = hypotheses.lengths(left)
    both = lengths + references.lengths(right)
    widths = hypotheses.widths(left) + references.widths(right)

    def work(start: int, stop: int) -> None:
        part, starts = slice(start, stop), np.zeros(stop - start + 1, np.int64)
        np.cumsum(both[part], out=starts[1:])
        longest, size = int(both[part].max(initial=0)), int(starts[-1])
        bounds, hashes, positions = np.empty((3, size + 1), np.uint32)
        offsets = np.zeros(2 * (stop - start) + 1, np.int64)
        prefixes = np.zeros((2, _PREFIX_BUCKETS if english_stems_only else 1), np.int32)
        unmatched = Tokens(np.empty(widths[part].sum(), np.uint32), bounds, hashes, offsets)
        pairs = _Pairs(
            starts, lengths[part], np.empty(size, np.int32), unmatched, positions, counts[part]
        )
        search = Search.for_length(longest)

        def run(stage: Callable[[Search], None]) -> None:
            run_interruptibly(lambda flag: stage(search._replace(cancelled=flag)), longest > _LONG)

        run(
            partial(_match_equals, hypotheses, references, left[part], right[part], pairs, prefixes)
        )
        if unmatched.offsets[-1]:
            words, ids = vocabulary(unmatched)
            stem_ids = np.full(len(words), ABSENT, np.uint32)
            marks = np.zeros(_SENSE_BUCKETS, np.int32)
            run(partial(_match_related, pairs, ids, look_up(words), stem_ids, marks))

    map_slices(work, len(left), _SLICE_TOKENS * len(left) // (int(both.sum()) + 1) + 1)
    return counts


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
    hyp: Tokens, ref: Tokens, left: Any, right: Any, pairs: _Pairs, prefixes: Any, search: Search
) -> None:
    """The exact stage. `prefixes` is `(2, buckets)` zeros, to record each prefix's latest pair."""
    partners, unmatched, size = search.partners, pairs.unmatched, 0
    unmatched.bounds[0] = 0
    for k in range(len(left)):
        text, other, rest = pair_ids(hyp, left[k], ref, right[k], right[k] + 1, search.scratch)
        n, m = len(text), len(other)
        for p in range(max(n, m) + 1):
            partners[0, p] = partners[1, p] = NONE
        link_equals(search, (text, other), rest)
        _count(partners[0, : n + 1], pairs.counts[k])
        bases, left_over = (hyp.offsets[left[k]], ref.offsets[right[k]]), (rest[:n], rest[n:])
        for side in range(2):
            tokens, count = ref if side else hyp, 0
            saved = pairs.partners[pairs.starts[k] + side * n :]
            for p in range(m if side else n):
                saved[p], left_over[side][count] = partners[side, p], p
                count += partners[side, p] == NONE
            for p in left_over[side][:count]:
                prefixes[side, _prefix_hash(tokens, bases[side] + p, len(prefixes[0]))] = k + 1
        for side in range(2):
            tokens, count = ref if side else hyp, (m if side else n) - pairs.counts[k, 0]
            for p in left_over[side][:count]:
                bucket = _prefix_hash(tokens, bases[side] + p, len(prefixes[0]))
                if prefixes[1 - side, bucket] == k + 1:
                    copy_token(tokens, bases[side] + p, unmatched, size)
                    pairs.positions[size] = p
                    size += 1
            unmatched.offsets[2 * k + side + 1] = size


@kernel
def _match_related(
    pairs: _Pairs, ids: Any, lexicon: Lexicon, stem_ids: Any, marks: Any, search: Search
) -> None:
    """The stem and synonym stages. `ids` has each unmatched word; `stem_ids` is `ABSENT`."""
    partners, offsets, stems = search.partners, pairs.unmatched.offsets, lexicon.stems
    has_synonyms = len(lexicon.senses) > 0 or len(lexicon.vectors) > 0
    for k in range(len(pairs.lengths)):
        first, middle, end = offsets[2 * k], offsets[2 * k + 1], offsets[2 * k + 2]
        shared = False
        if len(stems):
            for t in range(first, middle):
                stem_ids[stems[ids[t]]] = t - first
            for t in range(middle, end):
                shared |= stem_ids[stems[ids[t]]] != ABSENT
        if shared or (has_synonyms and first < end):
            saved, n = pairs.partners[pairs.starts[k] : pairs.starts[k + 1]], pairs.lengths[k]
            size, scratch = len(saved), search.scratch
            words, keys, rest = scratch[:size], scratch[size : 2 * size], scratch[2 * size :]
            for p in range(size):
                partners[int(p >= n), p - n * (p >= n)], keys[p] = saved[p], ABSENT
            partners[0, n] = partners[1, size - n] = NONE
            for t in range(first, end):
                p = pairs.positions[t] + n * (t >= middle)
                words[p], keys[p] = ids[t], stem_ids[stems[ids[t]]] if shared else ABSENT
            if shared:
                link_equals(search, (keys[:n], keys[n:]), rest)
            if has_synonyms:
                link_synonyms(search, lexicon, (words[:n], words[n:]), marks, rest)
            _count(partners[0, : n + 1], pairs.counts[k])
        for t in range(first, middle if len(stems) else first):
            stem_ids[stems[ids[t]]] = ABSENT
