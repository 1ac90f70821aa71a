"""Keeps a compiled model for each set of weights that a traced graph is called with.

Dynamo passes a module's weights as inputs, so that all the instances of a class share one graph.
A *packing* is that graph compiled with one instance's weights as constants. Every call checks that
its packing still has the weights that the call was given.
"""

import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeAlias, TypeVar

import torch
from torch._C import _storage_address

from frit._torch.watch import LOCK, Census, Watch

Program = TypeVar("Program")
#: A weight's storage, and how the weight views it. Dynamo may skip its guards on weights.
Place: TypeAlias = tuple[Any, ...]

# Packing takes about as long as some tens of calls, so this many calls have paid for it.
_PAYING_CALLS = 256
# After this many packings in a row that did not pay, none of the module's weights is packed.
_MOST_REPACKINGS = 4
# New weights stay inputs once this many modules were dropped before their packing paid.
_MOST_ABANDONED = 8
# More than the layers of a deep model whose layers are compiled one by one.
_MOST_PACKINGS = 256

#: The packings of all graphs.
LIVING: "weakref.WeakSet[Packing[Any]]" = weakref.WeakSet()


@dataclass(eq=False)
class Packing(Generic[Program]):
    """Positions count the graph's weights."""

    #: None once a weight has been freed.
    program: Program | None
    threads: int
    #: Where the weights lie that tell this module from others. A freed weight lies nowhere.
    places: dict[int, Place | None] = field(default_factory=dict)
    watches: dict[int, Watch] = field(default_factory=dict)
    sizes: dict[int, int] = field(default_factory=dict)
    #: What the constants were when they were packed, or None. The other weights are inputs.
    states: dict[int, object] = field(default_factory=dict)
    calls: int = 0
    #: The weights that have changed since a packing last paid, and how often the module was packed.
    changed: frozenset[int] = frozenset()
    repackings: int = 0

    def moved(self, places: Sequence[Place]) -> set[int]:
        return {position for position, place in self.places.items() if places[position] != place}

    def written(self, weights: Sequence[Any], moved: set[int], census: Census) -> set[int]:
        watches, threads = self.watches, self.threads
        return {
            position
            for position, state in self.states.items()
            if position not in moved
            and watches[position].state(weights[position], census, threads) != state
        }

    def is_mostly(self, positions: set[int]) -> bool:
        """Whether these weights have over half of the bytes."""
        return 2 * sum(self.sizes[position] for position in positions) > sum(self.sizes.values())

    def is_abandoned(self) -> bool:
        return self.is_mostly({position for position, at in self.places.items() if at is None})

    def forget(self, watch: Watch) -> None:
        self.program = None
        for position, each in self.watches.items():
            if each is watch:
                self.places[position] = None


class Packings(Generic[Program]):
    """`compile` takes the weights that are to be constants, by position, and a thread count."""

    def __init__(
        self, compile: Callable[[Mapping[int, Any], int], Program], packs_weights: bool
    ) -> None:
        self._compile = compile
        self._packs_weights = packs_weights
        self._packings: list[Packing[Program]] = []
        #: By the number of threads, the program that takes all the weights as inputs.
        self._unpacked: dict[int, Program] = {}
        self._unpacked_calls = 0
        self._abandoned = 0

    def select(self, weights: Sequence[torch.Tensor], threads: int) -> Program:
        if not weights or not self._packs_weights:
            return self._without_constants(threads)
        places = [
            (_storage_address(x), x.storage_offset(), x.stride(), x.shape, x.dtype) for x in weights
        ]
        census = Census()
        program = self._find(weights, places, threads, census)
        if program is not None:
            return program
        with LOCK:
            # Another thread may have packed these weights meanwhile.
            program = self._find(weights, places, threads, census)
            return self._pack(weights, places, threads, census) if program is None else program

    def _find(
        self, weights: Sequence[Any], places: Sequence[Place], threads: int, census: Census
    ) -> Program | None:
        for packing in self._packings:
            program = packing.program
            if program is None or packing.threads != threads or packing.moved(places):
                continue
            if not packing.written(weights, set(), census):
                packing.calls += 1
                return program
        return None

    def _without_constants(self, threads: int) -> Program:
        if threads not in self._unpacked:
            self._unpacked[threads] = self._compile({}, threads)
        return self._unpacked[threads]

    def _pack(
        self, weights: Sequence[Any], places: Sequence[Place], threads: int, census: Census
    ) -> Program:
        self._remove_abandoned()
        # A packing that has most of these weights is of the same module, before a change.
        earlier = next(
            (
                x
                for x in self._packings
                if x.threads == threads and not x.is_mostly(x.moved(places))
            ),
            None,
        )
        packing: Packing[Program] = Packing(None, threads)
        if earlier is not None:
            tracked, constants = _after_change(earlier, packing, weights, places, census)
            self._remove(earlier)
        elif self._admits_a_module():
            tracked = constants = set(range(len(weights)))
        else:
            return self._without_constants(threads)

        for position in tracked:
            packing.places[position] = places[position]
            packing.sizes[position] = weights[position].nbytes
            packing.watches[position] = Watch.of(weights[position])
            packing.watches[position].observers[packing] = Packing.forget
        if earlier is None:
            _release_superseded(packing)
        for position in constants:
            watch = packing.watches[position]
            packing.states[position] = watch.state(weights[position], census, threads)
        if constants:
            program = self._compile(
                {position: weights[position] for position in constants}, threads
            )
        else:
            program = self._without_constants(threads)
        # If another thread wrote to a weight meanwhile, what was copied is unknown.
        packing.states |= dict.fromkeys(packing.written(weights, set(), census))
        packing.program = program
        packing.calls += 1
        self._packings = [*self._packings, packing]
        LIVING.add(packing)
        return program

    def _remove(self, packing: Packing[Program]) -> None:
        """Other threads may be going through the list, so the list is replaced."""
        packing.program = None
        self._packings = [each for each in self._packings if each is not packing]

    def _remove_abandoned(self) -> None:
        for packing in [each for each in self._packings if each.is_abandoned()]:
            self._abandoned = self._abandoned + 1 if packing.calls < _PAYING_CALLS else 0
            # This module kept changing, and is about to come back as a new one.
            if not packing.states:
                self._abandoned = _MOST_ABANDONED
            self._remove(packing)

    def _admits_a_module(self) -> bool:
        """A graph that has given up tries again at calls that lie ever further apart."""
        if len(self._packings) >= _MOST_PACKINGS:
            return False
        if self._abandoned < _MOST_ABANDONED:
            return True
        self._unpacked_calls += 1
        return self._unpacked_calls >= _PAYING_CALLS and self._unpacked_calls.bit_count() == 1


def _after_change(
    earlier: Packing[Any],
    packing: Packing[Any],
    weights: Sequence[Any],
    places: Sequence[Place],
    census: Census,
) -> tuple[set[int], set[int]]:
    """Passes on a module's history. Gives the weights to track, and those of them to pack.

    One change packs the weights again. From the second on, the weights that change are inputs.
    """
    moved = earlier.moved(places)
    changed = moved | earlier.written(weights, moved, census)
    tracked, constants = set(earlier.places), set(earlier.states)
    if not changed:
        packing.calls, packing.changed = earlier.calls, earlier.changed
        packing.repackings = earlier.repackings
        return tracked, constants
    has_paid = earlier.calls >= _PAYING_CALLS
    packing.changed = frozenset(changed if has_paid else changed | earlier.changed)
    packing.repackings = 1 if has_paid else earlier.repackings + 1
    if packing.repackings == 1:
        return tracked, constants
    if packing.repackings >= _MOST_REPACKINGS:
        return tracked - moved, set()
    return tracked - moved, constants - packing.changed


def _release_superseded(new: Packing[Any]) -> None:
    """Frees the copies of these weights that have served a single call.

    Dynamo first traces for fixed sizes, and at a second size it traces a graph that takes the first
    graph's place. If a released packing is wanted after all, it is packed again and then stays.
    """
    watches = set(new.watches.values())
    for packing in list(LIVING):
        shared = {position for position, watch in packing.watches.items() if watch in watches}
        if packing.calls == 1 and packing.is_mostly(shared):
            packing.program = None
