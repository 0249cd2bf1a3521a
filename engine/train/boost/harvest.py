"""Writes a round's finished trees down as the nodes that `engine.train.assemble` takes."""

from engine.arrays import Ints, Records
from engine.kernel import kernel
from engine.model.trees import PRESENT
from engine.train.boost.best_first import Buds
from engine.train.boost.records import LISTED

_ROUNDING = 1e-9


@kernel
def harvest(
    state: Buds,
    n_trees: int,
    features: Records,
    sides: Ints,
    end_rows: Ints,
    codes: Ints,
    sources: Ints,
    out: Records,
    levels: Records,
) -> tuple[int, int]:
    """Lists the nodes that best-first growth reached, breadth first, and in `sources` where each was.

    `codes` has the level in each bin of a category. Returns how many nodes and levels it wrote.
    """
    for tree in range(n_trees):
        sources[tree] = tree
    position, n_nodes, n_levels = 0, n_trees, 0
    while position < n_nodes:
        source, node = sources[position], out[position]
        grown, bud, split = state.nodes[source], state.buds[source], state.splits[source]
        node.tree, node.stop, node.value, node.tallied = grown.tree, grown.stop, grown.value, grown.tallied
        position += 1
        if bud.turn < 0:
            continue
        first, second = bud.first_child, bud.first_child + 1
        sources[n_nodes], sources[n_nodes + 1] = first, second
        n_nodes += 2
        node.n_children, node.feature, node.threshold = 2, split.feature, split.threshold
        node.missing_child, node.first_level = split.missing_child, n_levels
        if features[split.feature].categorical:
            for cell in range(features[split.feature].missing_rank):
                if sides[source, cell] & LISTED:
                    levels[n_levels].code, levels[n_levels].child = (
                        codes[split.feature, cell],
                        sides[source, cell] & 1,
                    )
                    n_levels += 1
            node.n_levels = n_levels - node.first_level
        elif split.threshold != PRESENT:
            node.row_below = end_rows[1, split.feature, split.last_rank]
            node.row_above = end_rows[0, split.feature, split.next_rank]
    return n_nodes, n_levels


@kernel
def list_leaves(out: Records, sources: Ints, longest_step: float, learning_rate: float, jobs: Records) -> int:
    """Shrinks the leaves' values, and gives each leaf a job. Returns how many."""
    n_leaves = 0
    for index in range(len(out)):
        node, job = out[index], jobs[n_leaves]
        if not node.n_children:
            node.value = job.value = min(max(node.value, -longest_step), longest_step) * learning_rate
            job.node, job.tree = sources[index], node.tree
            n_leaves += 1
    return n_leaves


@kernel
def summarise(out: Records, units: Records, leaf_sums: Ints, n_leaves: int, mean_weight: float) -> None:
    """Gives each node its weight and its residuals' variance, and each branch its leaves' mean value."""
    first_child = len(out)
    for index in range(len(out) - 1, -1, -1):
        node = out[index]
        if node.n_children:
            first_child -= 2
            first, second = out[first_child], out[first_child + 1]
            node.weight, node.spread = first.weight + second.weight, first.spread + second.spread
            node.value = first.value + (second.value - first.value) * (second.weight / node.weight)
            if abs(node.value) < _ROUNDING * abs(first.value):  # as at a root, whose residuals cancel
                node.value = 0.0
            if node.missing_child < 0:
                node.missing_child = second.weight > first.weight
        else:
            n_leaves -= 1
            squares = weight = 0
            for shard in range(leaf_sums.shape[1]):
                squares += leaf_sums[n_leaves, shard, 0]
                weight += leaf_sums[n_leaves, shard, 1]
            unit = units[node.tree]
            node.weight, node.spread = max(weight, 1) * unit.weight, squares * unit.square
        node.impurity = max(node.spread / node.weight - (node.tallied / node.weight) ** 2, 0.0)
    for index in range(len(out)):
        out[index].weight *= mean_weight
