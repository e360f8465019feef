"""Chooses among ambiguous links between two texts: the fewest crossings, then the fewest chunks.

Each ambiguous word is a decision among a few options. A beam search takes the decisions in text
order. It is exact when it is wide enough for every alignment, as it is up to `EXACT_ALIGNMENTS`.
"""

from typing import Any, NamedTuple

import numpy as np

from vecmetric.kernels.jit import Array, int32, int64, subroutine

EXACT_ALIGNMENTS = 1024  # The widest beam. Ordinary sentences allow fewer alignments than this.
BEAM = 4  # The beam's width beyond that, where the search is approximate in any case.
MAX_OPTIONS = 32  # Candidate partners for a word, which bounds the cost of repetitive text.
BATCH = 64  # The search commits after this many decisions, so that its states stay short.
NONE = -2  # No partner. Unlike -1, it is adjacent to no real position.
NO_LINK = 1 << 48  # The cost of leaving a word unmatched, which outweighs all crossings.

_HISTORY = 16  # Committed links that still count in the costs of the next batch.
_CROSSING = 1 << 20  # The cost of a crossing, which outweighs all chunks: a chunk costs 1.
_INFINITY = 1 << 62  # The cost of an impossible choice.

# Decision d has the options `first` to `end`. Those for one word form a chain, whose links
# keep their order; `previous` and `following` are its neighbours there, or -1.
_DECISION = np.dtype(
    (np.record, [(name, "i4") for name in ("first", "end", "previous", "following")])
)
_OPTION = np.dtype((np.record, [("i", "i4"), ("j", "i4"), ("cost", "i8")]))
_CANDIDATE = np.dtype((np.record, [("cost", "i8"), ("parent", "i4"), ("option", "i4")]))


class Search(NamedTuple):
    """Scratch memory. Side 0 is the hypothesis, with positions i; side 1 has positions j."""

    partners: Array  # (2, length + 2): each token's partner on the other side, or NONE.
    linked_before: Array  # (2, length + 2): how many earlier tokens were already linked.
    counts: Array  # With `heads` and `tails`: each word's occurrences, as linked lists.
    heads: Array
    tails: Array
    decisions: Array
    options: Array
    chosen: Array  # (2, length + 2): the link that each decision made.
    beam: Array
    links: Array  # (2 * states, 2, decisions): each state's links before and after a step.
    costs: Array
    scratch: Array
    cancelled: Array  # Once `cancelled[0]` is set, the remaining words stay unmatched.

    @classmethod
    def for_length(cls, length: int) -> "Search":
        partners, linked_before, counts, heads, tails, chosen = np.empty((6, 2, length + 2), "i4")
        return cls(
            *(partners, linked_before, counts, heads, tails),
            np.empty(length, _DECISION),
            np.empty(length * (min(length, MAX_OPTIONS) + 1), _OPTION),
            chosen,
            np.empty(EXACT_ALIGNMENTS + 1, _CANDIDATE),
            np.empty((2 * EXACT_ALIGNMENTS, 2, min(length, _HISTORY + BATCH)), np.int32),
            np.empty(EXACT_ALIGNMENTS, np.int64),
            np.empty(10 * length + 16, np.uint32),  # Both sides' token ids, and a hash table.
            np.zeros(1, bool),
        )


@subroutine
def count_links(search: Search, n: int, m: int) -> None:
    """Fills in `linked_before`."""
    for side, length in enumerate((n, m)):
        count = 0
        for p in range(length + 1):
            search.linked_before[side, p] = count
            count += search.partners[side, p] != NONE


@subroutine
def add_option(search: Search, o: int, side: int, p: int, q: int, first: bool) -> None:
    """Makes option o the link of word p on `side` with word q, costed against the fixed links.

    Its crossings follow from those of the option before it, unless it is its decision's `first`.
    """
    option, partners = search.options[o], search.partners
    start, crossed = 0, int64(search.linked_before[side, p])
    if not first:
        before = search.options[o - 1]
        start, crossed = before.i if side else before.j, (before.cost + 2) // _CROSSING
    passed, change = partners[1 - side, min(start, q) : max(start, q)], int32(0)
    for k in range(len(passed)):
        change = int32(change + 2 * (passed[k] > int32(p)) - (passed[k] != NONE))
    crossed += change if start < q else -change
    joined = int64(partners[side, max(p - 1, 0)] == q - 1) + (partners[side, p + 1] == q + 1)
    option.i, option.j = (q, p) if side else (p, q)
    option.cost = crossed * _CROSSING - joined


@subroutine
def _look_ahead(search: Search, count: int) -> None:
    """Adds to each option's cost the least that the rest of its chain then costs."""
    options = search.options
    for d in range(count - 1, -1, -1):
        decision = search.decisions[d]
        if decision.following >= 0:
            following = search.decisions[decision.following]
            later, least = following.end - 1, _INFINITY
            for o in range(decision.end - 1, decision.first - 1, -1):
                i, j = options[o].i, options[o].j
                while later >= following.first and options[later].i > i and options[later].j > j:
                    later, least = later - 1, min(least, options[later].cost)
                options[o].cost += least


@subroutine
def _cost_among(links: Any, count: int, i: int, j: int) -> int:
    """What the link (i, j) costs beside the first `count` of `links`."""
    cost, taken = int32(0), False
    for k in range(count):  # In 32 bits, more links fit into one vector instruction.
        across, down = int32(i - links[0, k]), int32(j - links[1, k])
        joined = (across == down) & (abs(across) == 1)
        cost = int32(cost + (_CROSSING if across ^ down < 0 else 0) - joined)
        taken |= down == 0
    return _INFINITY if taken else cost


@subroutine
def _search_batch(search: Search, start: int, stop: int, width: int, limit: int) -> int:
    """Sets `chosen` for these decisions, if some choice costs under `limit`. Returns that cost.

    Costs are relative to each decision's best option, so later steps never cancel a crossing.
    """
    options, beam, costs = search.options, search.beam, search.costs
    old, new = search.links[:width], search.links[width:]
    base, states = max(start - _HISTORY, 0), 1
    costs[0] = 0
    for d in range(base, start):
        old[0, 0, d - base], old[0, 1, d - base] = search.chosen[0, d], search.chosen[1, d]
    for d in range(start, stop):
        decision, depth, kept = search.decisions[d], d - base, 0
        ceiling = limit + 2 * (stop - 1 - d)  # Each later link can still join two chunks.
        for state in range(states):
            first, previous = int64(decision.first), decision.previous
            if previous >= 0:
                links = old[state] if previous >= base else search.chosen
                place = previous - base if previous >= base else previous
                while options[first].i <= links[0, place] or options[first].j <= links[1, place]:
                    first += 1
            least = _INFINITY
            for o in range(first, decision.end):
                least = min(least, options[o].cost)
            for o in range(first, decision.end):
                i, j, cost = options[o].i, options[o].j, costs[state] + options[o].cost - least
                if cost - 2 >= ceiling or (j != NONE and search.partners[1, j] != NONE):
                    continue
                if j != NONE:
                    cost += _cost_among(old[state], depth, i, j)
                if cost >= ceiling:
                    continue
                slot = kept
                while slot and beam[slot - 1].cost > cost:
                    beam[slot] = beam[slot - 1]
                    slot -= 1
                beam[slot].cost, beam[slot].parent, beam[slot].option = cost, state, o
                kept = min(kept + 1, width)
                if kept == width:
                    ceiling = beam[width - 1].cost
        if kept == 0:
            return limit
        for state in range(kept):
            parent, option = old[beam[state].parent], options[beam[state].option]
            for k in range(depth):
                new[state, 0, k], new[state, 1, k] = parent[0, k], parent[1, k]
            new[state, 0, depth], new[state, 1, depth] = option.i, option.j
            costs[state] = beam[state].cost
        old, new, states = new, old, kept
    for d in range(start, stop):
        search.chosen[0, d], search.chosen[1, d] = old[0, 0, d - base], old[0, 1, d - base]
    return costs[0]


@subroutine
def beam_search(search: Search, count: int, alignments: float) -> None:
    """Makes the first `count` decisions, which allow this many alignments, in `partners`."""
    _look_ahead(search, count)
    for start in range(0, count, BATCH):
        if search.cancelled[0]:
            return
        stop, limit = min(start + BATCH, count), _INFINITY // 2
        # A greedy pass gives a bound that prunes the wide pass. Where that would be approximate,
        # it is skipped if the greedy links add no cost to each other.
        for width in (1, EXACT_ALIGNMENTS if alignments <= EXACT_ALIGNMENTS else BEAM):
            limit = _search_batch(search, start, stop, width, limit)
            if count == 1 or (alignments > EXACT_ALIGNMENTS and limit <= 0):
                break
        for d in range(start, stop):
            i, j = search.chosen[0, d], search.chosen[1, d]
            if i != NONE:
                search.partners[0, i], search.partners[1, j] = j, i
