"""From a formula to its minimal automaton.

A state is what the rest of the trace still owes: a Boolean function of "the trace ends here" and
of promises, each that some subformula holds from the next step on. Reading a step replaces every
promise by its meaning in terms of that step's labels and new promises: `F a` means `a`, or that
the trace goes on and `F a` is promised again.
"""

import functools
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from swarmsim.missions.temporal.diagrams import FALSE, TRUE, Diagrams
from swarmsim.missions.temporal.formula import Formula, parse

MAX_ATOMS = 16
MAX_SUBFORMULAS = 256
MAX_STATES = 2_048
MAX_TABLE = 2**22


class Automaton(NamedTuple):
    """It starts in state 0. Atom i is bit i of a letter."""

    atoms: tuple[str, ...]
    table: Int[np.ndarray, "states letters"]
    accepting: Bool[np.ndarray, " states"]


@functools.lru_cache(maxsize=256)
def automaton_of(text: str) -> Automaton:
    formula = parse(text)
    for what, parts, limit in (
        ("labels", formula.atoms(), MAX_ATOMS),
        ("distinct subformulas", formula.subformulas(), MAX_SUBFORMULAS),
    ):
        if len(parts) > limit:
            raise ValueError(
                f"a formula has at most {limit} {what}, got {len(parts)}; combine some into a label"
            )
    table, accepting = _minimise(*_Unfolding(formula).tabulate())
    table.flags.writeable = accepting.flags.writeable = False  # the cache shares them
    return Automaton(formula.atoms(), table, accepting)


class _Unfolding:
    """The variables are the atoms, then the end of the trace, then a promise per subformula."""

    def __init__(self, formula: Formula):
        self.diagrams = Diagrams()
        self.atoms, self.parts = formula.atoms(), formula.subformulas()
        self.end = len(self.atoms)
        self.meanings: dict[Formula, int] = {}
        for part in self.parts:
            self.meanings[part] = self._meaning(part)
        self.promised = [FALSE, *self.meanings.values()]  # if a step is read, this was no end
        self.unfolded = {FALSE: FALSE, TRUE: TRUE}
        self.start = self._next(formula, at_end=FALSE)

    def _next(self, part: Formula, at_end: int) -> int:
        d = self.diagrams
        promise = d.variable(self.end + 1 + self.parts.index(part))
        return d.choose(d.variable(self.end), at_end, promise)

    def _meaning(self, part: Formula) -> int:
        d = self.diagrams
        match part.operator, [self.meanings[operand] for operand in part.operands]:
            case "atom", _:
                return d.variable(self.atoms.index(part.name))
            case "last", _:
                return d.variable(self.end)
            case "negate", [a]:
                return d.negate(a)
            case "all", operands:
                return functools.reduce(d.both, operands)
            case "any", operands:
                return functools.reduce(d.either, operands)
            case "implies", [a, b]:
                return d.choose(a, b, TRUE)
            case "iff", [a, b]:
                return d.choose(a, b, d.negate(b))
            case "next" | "strong_next", _:
                return self._next(part.operands[0], at_end=FALSE)
            case "weak_next", _:
                return self._next(part.operands[0], at_end=TRUE)
            case "eventually", [a]:
                return d.either(a, self._next(part, at_end=FALSE))
            case "always", [a]:
                return d.both(a, self._next(part, at_end=TRUE))
            case "until", [a, b]:
                return d.either(b, d.both(a, self._next(part, at_end=FALSE)))
            case "weak_until", [a, b]:
                return d.either(b, d.both(a, self._next(part, at_end=TRUE)))
            case "release", [a, b]:
                return d.both(b, d.either(a, self._next(part, at_end=TRUE)))
        return {"true": TRUE, "false": FALSE}[part.operator]

    def _unfold(self, owed: int) -> int:
        """A diagram that branches on one step's labels, down to what is owed after that step."""
        if owed not in self.unfolded:
            variable, low, high = self.diagrams.nodes[owed]
            test = self.promised[int(variable) - self.end]
            if test == FALSE:
                self.unfolded[owed] = self._unfold(low)
            else:
                branches = self._unfold(high), self._unfold(low)
                self.unfolded[owed] = self.diagrams.choose(test, *branches)
        return self.unfolded[owed]

    def _reachable(self) -> list[int]:
        limit = min(MAX_STATES, MAX_TABLE >> len(self.atoms))
        states, seen, pending = [], set(), [self.start]
        while pending:
            node = pending.pop()
            if node in seen:
                continue
            seen.add(node)
            variable, low, high = self.diagrams.nodes[node]
            if variable < self.end:
                pending += [high, low]
                continue
            states.append(node)
            if len(states) > limit:
                raise ValueError(
                    f"a formula of {len(self.atoms)} labels has at most {limit:,} automaton "
                    "states; use fewer independent goals, or shorter chains of X"
                )
            pending.append(self._unfold(node))
        return states

    def tabulate(self) -> tuple[np.ndarray, np.ndarray]:
        states = self._reachable()
        variables, *branches = np.array(self.diagrams.nodes).T
        own = np.arange(len(variables))
        rows: np.ndarray = np.array([[self.unfolded[state]] for state in states])
        for atom in range(self.end):
            follow = [np.where(variables == atom, to, own).astype(np.int32) for to in branches]
            rows = np.concatenate([to[rows] for to in follow], 1)
        number = np.zeros(len(variables), np.int32)
        number[states] = range(len(states))
        accepting = [self.diagrams.branches(state, self.end)[1] == TRUE for state in states]
        return number[rows], np.array(accepting)


def _minimise(table: np.ndarray, accepting: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split the states into blocks until no trace tells two of a block apart."""
    blocks, count = accepting.astype(np.int16), 0
    while True:
        found: dict[bytes, int] = {}
        rows = np.column_stack([blocks, blocks[table]])
        blocks = np.array([found.setdefault(row.tobytes(), len(found)) for row in rows], np.int16)
        if len(found) == count:
            _, kept = np.unique(blocks, return_index=True)
            return blocks[table[kept]].astype(np.int32), accepting[kept]
        count = len(found)
