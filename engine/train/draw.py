"""Which features each open node tries.

Every draw comes from a hash of the node's path, never from the order of visiting. So threads
change nothing, and a limited tree is a pruning of the unlimited one.
"""

from typing import Any

import numpy as np

from engine.arrays import Ints, Records
from engine.kernel import inlined, int64, kernel, uint64

# A node with more cells than this gives each feature a contest of its own, to keep blocks small.
CONTEST_CELLS = 2**15


@kernel
def mix(seed: Any, salt: Any) -> Any:
    """A 64-bit hash of two integers, with SplitMix64's constants."""
    bits = uint64(seed) + uint64(salt + 1) * uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> uint64(30)) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> uint64(27)) * uint64(0x94D049BB133111EB)
    return bits ^ bits >> uint64(31)


def child_seed(seed: int, child: int) -> int:
    """The seed that `partition` and `draw_trials` between them give a node's child."""
    return (int(mix(uint64(seed), 0)) + child) % 2**64


@kernel
def draw_trials(
    rules: Records,
    features: Records,
    nodes: Records,
    samples: Records,
    ranks: Ints,
    keys: Ints,
    pool: Ints,
    trials: Records,
) -> int:
    """Lists each open node's drawn features, but for the constant ones. Returns how many.

    `pool` holds the features to draw from, in order, twice over; the second half is scratch.
    """
    rule = rules[0]
    n_features = len(pool) // 2
    swaps = pool[n_features:]
    shuffled = rule.n_drawn < n_features
    count = 0
    for index in range(len(nodes)):
        node = nodes[index]
        if not node.open:
            continue
        node.seed = mix(node.seed, 0)
        rows = samples[node.start : node.stop]
        apart = rule.multiway or len(rows) * rule.n_drawn > CONTEST_CELLS
        first, drawn = count, 0
        while drawn < n_features and (drawn < rule.n_drawn or count == first):
            if shuffled:
                bits = mix(node.seed, drawn) >> uint64(32)
                swaps[drawn] = other = drawn + int64(bits * uint64(n_features - drawn) >> uint64(32))
                pool[drawn], pool[other] = pool[other], pool[drawn]
            feature = pool[drawn]
            drawn += 1
            bit, kept = uint64(feature < 64) << uint64(feature & 63), features[feature].presorted
            if node.constant & bit or (
                _is_constant(ranks[feature], rows)
                if kept < 0
                else keys[kept, node.start] >> 32 == keys[kept, node.stop - 1] >> 32
            ):
                node.constant |= bit
                continue
            trial = trials[count]
            trial.node, trial.feature, trial.contest = index, feature, count if apart else first
            trial.threshold = np.nan
            if rule.random_cuts:
                trial.luck = (mix(~node.seed, feature) >> uint64(11)) / 2**53
            count += 1
            if len(rows) == 2 and not rule.monotonic:
                break  # every split of two rows is the same split, and the first feature wins ties
        if shuffled:
            for undone in range(drawn - 1, -1, -1):
                pool[undone], pool[swaps[undone]] = pool[swaps[undone]], pool[undone]
    return count


@kernel
def draw_rows(seed: Any, n_draws: int, counts: Ints) -> None:
    """Adds to `counts` a bootstrap in which every row is as likely as any other."""
    for draw in range(n_draws):
        counts[(mix(seed, -2 - draw) >> uint64(32)) * uint64(len(counts)) >> uint64(32)] += 1


@inlined
def _is_constant(ranks: Ints, rows: Records) -> bool:
    first = ranks[rows[0].row]
    for position in range(len(rows)):  # noqa: SIM110 - Numba compiles no generators
        if ranks[rows[position].row] != first:
            return False
    return True
