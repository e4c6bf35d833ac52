"""The fastest listing of a kernel whose size pays."""

import itertools

from codegen.kernels.emitter import Emitter, Listing
from codegen.program import Program
from codegen.tree import Tree

_MOST_TERMS_TO_COMPARE_PLANS = 1500


def best_listing(
    emitter: type[Emitter], program: Program, trees: list[Tree], name: str
) -> Listing | None:
    """`trees` compute the same; the first has the fewest terms. None if no kernel holds them."""
    found: list[Listing] = []
    for tree in trees:
        plans = None if tree.terms <= _MOST_TERMS_TO_COMPARE_PLANS else 1
        found += itertools.islice(emitter.listings(program, tree, name, flat=False), plans)
        if tree.terms <= emitter.budget // 2:
            unrolled = emitter.listings(program, tree, name, flat=True)
            found += [each for each in unrolled if each.size <= emitter.budget]
        if any(each.size <= emitter.budget for each in found):
            break
    # Past the budget, a listing must be that much faster than it is longer.
    return min(
        found,
        key=lambda each: (each.lines_run * max(1, each.size / emitter.budget) ** 0.5, each.size),
        default=None,
    )
