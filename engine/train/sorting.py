"""Sorts a node's ranks into keys. A key is `rank << 32 | the sample's place in its node`."""

from engine.arrays import Ints
from engine.intrinsics import LANES, count_below
from engine.kernel import inlined, int64, kernel, uint64

ONE_PASS_BITS = 17
SHORT = 64
_DIGIT_BITS = 11


@kernel
def sort_keys(ranks: Ints, least: int, most: int, keys: Ints, spare: Ints, buckets: Ints) -> None:
    """Fills `keys` in order of rank, and among equal ranks in order of place."""
    size = len(ranks)
    if size > SHORT or most - least >= 2**25:
        _radix_sort(ranks, least, most, keys, spare, buckets)
    elif size <= LANES:
        _place_by_comparing(ranks, least, keys, buckets, LANES)
    elif size <= 2 * LANES:
        _place_by_comparing(ranks, least, keys, buckets, 2 * LANES)
    else:
        _place_by_comparing(ranks, least, keys, buckets, SHORT)


@inlined
def _place_by_comparing(ranks: Ints, least: int, keys: Ints, tagged: Ints, width: int) -> None:
    """A key's place is the number of smaller keys. At a fixed width that is a few vector instructions."""
    for position in range(width):
        tagged[position] = 2**32 - 1
    for position in range(len(ranks)):
        tagged[position] = (ranks[position] - least) * SHORT + position
    for position in range(len(ranks)):
        own, smaller = tagged[position], uint64(0)
        for start in range(0, width, LANES):
            smaller += count_below(tagged, start, own)
        keys[smaller] = int64(ranks[position]) << 32 | position


@inlined
def _radix_sort(ranks: Ints, least: int, most: int, keys: Ints, spare: Ints, buckets: Ints) -> None:
    bits, affordable = _bit_length(most - least), _bit_length(len(ranks)) + 1
    widest = min(affordable, ONE_PASS_BITS if bits <= min(affordable, ONE_PASS_BITS) else _DIGIT_BITS)
    passes = max((bits + widest - 1) // widest, 1)
    width = (bits + passes - 1) // passes
    mask, floor = (1 << width) - 1, least << 32
    source, target = (spare, keys) if passes % 2 else (keys, spare)
    for position in range(len(ranks)):
        source[position] = int64(ranks[position]) << 32 | position
    for digit in range(passes):
        shift, used = 32 + digit * width, buckets[: min(mask, (most - least) >> digit * width) + 1]
        used[:] = 0
        for position in range(len(source)):
            used[uint64((source[position] - floor) >> shift & mask)] += 1
        before = 0
        for bucket in range(len(used)):
            used[bucket], before = before, before + used[bucket]
        for position in range(len(source)):
            key = source[position]
            own = uint64((key - floor) >> shift & mask)
            place = used[own]
            target[place], used[own] = key, place + 1
        source, target = target, source


@inlined
def _bit_length(number: int) -> int:
    bits = 0
    while number >> bits:
        bits += 1
    return bits
