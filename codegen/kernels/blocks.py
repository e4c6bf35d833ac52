"""Code that repeats becomes a subroutine, unless there is room to write it out."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

_MOST_BLOCKS_TRIED = 24


@dataclass(frozen=True, eq=False)
class Block:
    """Blocks with the same text are the same object. Their constants come from a moving pointer."""

    items: "tuple[str | Block, ...]"


class Outline:
    """Which blocks are subroutines, in a budget of lines of code."""

    def __init__(self, main: Block, blocks: list[Block], budget: int) -> None:
        """`blocks` lists each block after those inside it."""
        self._main, self._inner_first = main, [*blocks, main]
        self._runs: Counter[Block] = Counter({main: 1})
        places: Counter[Block] = Counter()
        for block in reversed(self._inner_first):
            for item in block.items:
                if isinstance(item, Block):
                    self._runs[item] += self._runs[block]
                    places[item] += 1
        self._called = {block for block in blocks if places[block] > 1}

        size = self.size()
        busiest = sorted(self.subroutines, key=lambda block: -self._runs[block])
        for block in busiest[:_MOST_BLOCKS_TRIED]:
            self._called.remove(block)
            if (inlined := self.size()) <= max(budget, size):
                size = inlined
            else:
                self._called.add(block)

    @property
    def subroutines(self) -> list[Block]:
        return [block for block in self._inner_first if block in self._called]

    def size(self) -> int:
        sizes: dict[Block, int] = {}
        for block in self._inner_first:
            sizes[block] = sum(
                1 if isinstance(item, str) or item in self._called else sizes[item]
                for item in block.items
            )
        return sizes[self._main] + sum(sizes[block] + 1 for block in self._called)

    def lines_run(self) -> int:
        own = sum(
            runs * sum(isinstance(item, str) and is_instruction(item) for item in block.items)
            for block, runs in self._runs.items()
        )
        return own + 2 * sum(self._runs[block] for block in self._called)

    def body(self, block: Block) -> Iterator[str | Block]:
        """The block's lines, and the subroutines that it calls."""
        for item in block.items:
            if isinstance(item, str) or item in self._called:
                yield item
            else:
                yield from self.body(item)


def is_instruction(line: str) -> bool:
    return not line.endswith(":") and not line.startswith((".", "#", "/*"))
