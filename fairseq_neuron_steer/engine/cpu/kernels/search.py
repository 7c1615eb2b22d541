"""Beam search by fairseq's rules, on a tree of nodes. A beam is its last node, so no history is ever copied."""

from __future__ import annotations

import numpy as np

from fairseq_neuron_steer.engine.cpu.kernels.simd import (
    Floats,
    Ints,
    Longs,
    above,
    bit_count,
    dot,
    f32,
    floats,
    full,
    inline,
    ints,
    jit,
    largest,
    load,
    loader,
    lowest_bit,
    maximum,
    prefetch_lines,
    rough_exp,
    share,
    store,
    total,
    zero_above,
)
from fairseq_neuron_steer.engine.cpu.layout import (
    BEAM,
    BIAS,
    COUNTS,
    EOS,
    FINISHED,
    FIRST_ROW,
    FORCED,
    GIVEN,
    GROUPS,
    HOLDERS,
    IDS,
    LANES,
    LIVE,
    LOGITS,
    MAX_LENGTH,
    MEMBER_FIELDS,
    MIN_LENGTH,
    NODE_FIELDS,
    NORMALISERS,
    PARENT,
    SLOT_FIELDS,
    SOURCE_LENGTH,
    STATE_STRIDE,
    STATES,
    STEP,
    TOKEN,
    WEIGHT,
    WIDEST_BEAM,
    WIDTH,
)

# Scored in float32: at least the tokens of this many groups and two more for each beam, which hold the winners; and
# up to this many groups of those within this many nats of the best, which carry the normaliser.
_FEWEST, _MOST, _NATS = 16, 200, 9
_WORD = 64
load_word = loader(_WORD)


@inline
def _logit(member: Longs, row: int, token: int) -> float:
    state, width = floats(member[STATES]) + row * member[STATE_STRIDE], member[WIDTH]
    return dot(state, floats(member[WEIGHT]) + token * width, width) + floats(member[BIAS])[token]


@inline
def _threshold(maxima: Floats, top: float, wanted: int) -> float:
    """A value that about `wanted` of the groups' maxima pass, and never fewer."""
    lowest = full(-np.inf)
    for i in range(0, GROUPS, LANES):
        lowest = maximum(lowest, 0.0 - load(maxima + i))
    low, high = max(-largest(lowest) - f32(1), f32(-1e29)), top
    for _ in range(16):
        middle, count = (low + high) * f32(0.5), 0
        for i in range(0, GROUPS, _WORD):
            count += bit_count(above(load_word(maxima + i), middle))
        low, high = (middle, high) if count >= wanted else (low, middle)
    return low


@jit
def shortlist(
    rank: int,
    size: int,
    rows: int,
    member: Longs,
    estimates: Floats,
    stride: int,
    vocabulary: int,
    mean: Floats,
    slot_of_row: Ints,
    slots: Ints,
    temperatures: Floats,
) -> None:
    """Score each row's likeliest tokens exactly. The others enter its normaliser by their int8 estimates.

    The estimates lack the product with the `mean` of all tokens' weights.
    """
    for row in share(rows, rank, size):
        own, slot = estimates + row * stride, slot_of_row[row]
        ids, logits = ints(member[IDS]) + row * GROUPS, floats(member[LOGITS]) + row * GROUPS
        # Until they are known, the logits' place holds the maxima.
        for start in range(0, vocabulary, GROUPS):
            for i in range(0, GROUPS, _WORD):
                part = load_word(own + (start + i))
                store(logits + i, maximum(load_word(logits + i), part) if start else part)
        peak = load(logits)
        for i in range(0, GROUPS, LANES):
            peak = maximum(peak, load(logits + i))
        top, coldness = largest(peak), f32(1) / temperatures[slot]
        likely = max(top - f32(_NATS) * temperatures[slot], _threshold(logits, top, _MOST))
        threshold = min(likely, _threshold(logits, top, _FEWEST + 2 * slots[slot * SLOT_FIELDS + BEAM]))
        count, tail = 0, load_word(own) * 0.0
        for start in range(0, vocabulary, _WORD):
            part = load_word(own + start)
            tail = tail + zero_above(rough_exp((part - top) * coldness), part, threshold)
            listed = above(part, threshold)
            while listed and count < GROUPS:
                ids[count] = start + lowest_bit(listed)
                prefetch_lines(member[WEIGHT] + 4 * ids[count] * member[WIDTH], member[WIDTH] // 16)
                count, listed = count + 1, listed & (listed - 1)
        # NaN passes any threshold, also in the padding.
        count = count if np.isfinite(top) and np.isfinite(total(tail)) and not np.isnan(own[vocabulary - 1]) else 0
        top += dot(floats(member[STATES]) + row * member[STATE_STRIDE], mean, member[WIDTH])
        exact_top = top - f32(1e30)
        for i in range(count):
            logits[i] = _logit(member, row, ids[i])
            exact_top = max(exact_top, logits[i])
        summed = total(tail) * np.exp(min((top - exact_top) * coldness, f32(30)))
        for i in range(count):
            summed += np.exp((logits[i] - exact_top) * coldness)
        ints(member[COUNTS])[row] = count
        floats(member[NORMALISERS])[row] = exact_top * coldness + np.log(summed)


@jit
def begin_step(
    rank: int,
    _size: int,
    _rows: int,
    slots: Ints,
    slot_count: int,
    beams: Ints,
    nodes: Ints,
    longest: int,
    row_count: Longs,
    slot_of_row: Ints,
    node_of_row: Ints,
    tokens: Ints,
    steps: Ints,
    ancestors: Ints,
    ancestor_counts: Ints,
    source_starts: Ints,
    source_counts: Ints,
) -> None:
    """Make a row of each live beam."""
    row = 0
    for number in range(0 if rank else slot_count):
        slot = slots + number * SLOT_FIELDS
        slot[FIRST_ROW] = row
        for beam in range(slot[LIVE]):
            node = node_of_row[row] = beams[number * WIDEST_BEAM + beam]
            slot_of_row[row], tokens[row] = number, nodes[node * NODE_FIELDS + TOKEN]
            steps[row], ancestor_counts[row] = slot[STEP], slot[STEP] + 1
            source_starts[row], source_counts[row] = number * longest, slot[SOURCE_LENGTH]
            for step in range(slot[STEP], -1, -1):
                ancestors[row * longest + step], node = node, nodes[node * NODE_FIELDS + PARENT]
            row += 1
    if rank == 0:
        row_count[0] = row


@inline
def _log_probability(members: Longs, member_count: int, row: int, token: int, coldness: float) -> float:
    """The log of the members' mean probability."""
    result = -np.inf
    for number in range(member_count):
        member = members + number * MEMBER_FIELDS
        own = _logit(member, row, token) * coldness - floats(member[NORMALISERS])[row]
        result = max(result, own) + np.log1p(np.exp(-abs(result - own)))
    return f32(result - np.log(member_count))


@jit
def _offer(ranked: Ints, scores: Floats, count: int, most: int, node: int, token: int, score: float) -> int:
    """Keep the `most` best continuations in order, and return how many there are."""
    if not score > (scores[most - 1] if count == most else -np.inf):
        return count
    place = min(count, most - 1)
    while place and scores[place - 1] < score:
        scores[place], ranked[2 * place], ranked[2 * place + 1] = (
            scores[place - 1],
            ranked[2 * place - 2],
            ranked[2 * place - 1],
        )
        place -= 1
    scores[place], ranked[2 * place], ranked[2 * place + 1] = score, node, token
    return min(count + 1, most)


@inline
def _is_listed_earlier(members: Longs, member_count: int, row: int, token: int) -> bool:
    for number in range(member_count):
        member = members + number * MEMBER_FIELDS
        for i in range(ints(member[COUNTS])[row]):
            if ints(member[IDS])[row * GROUPS + i] == token:
                return True
    return False


@inline
def _let_go(node: int, nodes: Ints, free: Ints) -> None:
    """`free` is a stack whose first entry is its height."""
    while node >= 0:
        nodes[node * NODE_FIELDS + HOLDERS] -= 1
        if nodes[node * NODE_FIELDS + HOLDERS]:
            return
        free[0] += 1
        free[free[0]], node = node, nodes[node * NODE_FIELDS + PARENT]


@jit
def advance(
    rank: int,
    _size: int,
    _rows: int,
    slots: Ints,
    slot_count: int,
    beams: Ints,
    finished: Ints,
    temperatures: Floats,
    penalties: Floats,
    nodes: Ints,
    node_scores: Floats,
    free: Ints,
    node_of_row: Ints,
    members: Longs,
    member_count: int,
    pad: int,
    unk: int,
    ranked: Ints,
    scores: Floats,
) -> None:
    """One step of every slot. A slot that is done has no live beams afterwards."""
    for number in range(0 if rank else slot_count):
        slot = slots + number * SLOT_FIELDS
        if not slot[LIVE]:
            continue
        own_rows = range(slot[FIRST_ROW], slot[FIRST_ROW] + slot[LIVE])
        beam, eos, coldness, count = slot[BEAM], slot[EOS], f32(1) / temperatures[number], 0
        only = eos if slot[STEP] >= slot[MAX_LENGTH] else slot[FORCED]
        is_given = only >= GIVEN
        only -= GIVEN if is_given else 0
        for row in own_rows:
            node = node_of_row[row]
            for place, token in enumerate((np.int64(only), np.int64(unk), np.int64(eos))):
                if (only >= 0) == (place == 0) and (place < 2 or slot[STEP] >= slot[MIN_LENGTH]):
                    score = _log_probability(members, member_count, row, token, coldness)
                    score -= penalties[number] if token == unk else f32(0)
                    score = f32(0) if is_given and np.isfinite(score) else score
                    count = _offer(ranked, scores, count, 2 * beam, node, token, node_scores[node] + score)
            for source in range(member_count if only < 0 else 0):
                member = members + source * MEMBER_FIELDS
                for i in range(row * GROUPS, row * GROUPS + ints(member[COUNTS])[row]):
                    token = ints(member[IDS])[i]
                    if token == pad or token == unk or token == eos or _is_listed_earlier(members, source, row, token):  # noqa: SIM109
                        continue
                    score = floats(member[LOGITS])[i] * coldness - floats(member[NORMALISERS])[row]
                    if member_count > 1:
                        score = _log_probability(members, member_count, row, token, coldness)
                    count = _offer(ranked, scores, count, 2 * beam, node, token, node_scores[node] + score)
        live = 0
        for place in range(count):
            parent, token = ranked[2 * place], ranked[2 * place + 1]
            if (place >= beam or slot[FINISHED] == beam) if token == eos else live == beam:
                continue
            node, free[0] = free[free[0]], free[0] - 1
            new = nodes + node * NODE_FIELDS
            new[PARENT], new[TOKEN], new[HOLDERS], node_scores[node] = parent, token, 1, scores[place]
            nodes[parent * NODE_FIELDS + HOLDERS] += 1
            if token == eos:
                finished[number * WIDEST_BEAM + slot[FINISHED]] = node
                slot[FINISHED] += 1
            else:
                beams[number * WIDEST_BEAM + live] = node
                live += 1
        for row in own_rows:
            _let_go(node_of_row[row], nodes, free)
        slot[STEP], slot[LIVE] = slot[STEP] + 1, live
        if slot[FINISHED] == beam:
            release(0, 1, live, beams + number * WIDEST_BEAM, nodes, free)
            slot[LIVE] = 0


@jit
def release(_rank: int, _size: int, rows: int, held: Ints, nodes: Ints, free: Ints) -> None:
    """Let go of `rows` nodes, and of the ancestors that nothing else holds."""
    for place in range(rows):
        _let_go(held[place], nodes, free)
