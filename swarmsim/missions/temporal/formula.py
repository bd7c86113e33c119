"""The syntax of LTLf: linear temporal logic on finite traces."""

import functools
from typing import NamedTuple

import lark

MAX_LENGTH = 2_000
MAX_NESTING = 64

# A letter operator may not run into a name, or `Goal` would be read as `G oal`.
GRAMMAR = r"""
?iff: implies | implies ("<->" | "<=>") implies
?implies: any | any ("->" | "=>") any
?any: all (("|" | "||") all)*
?all: until (("&" | "&&") until)*
?until: release | release _UNTIL until | release _WEAK_UNTIL until -> weak_until
?release: unary | unary _RELEASE release
?unary: ("!" | "~") unary -> negate
    | _NEXT unary -> next
    | _STRONG_NEXT unary -> strong_next
    | _WEAK_NEXT unary -> weak_next
    | _EVENTUALLY unary -> eventually
    | _ALWAYS unary -> always
    | "(" iff ")" -> brackets
    | ("true" | "1") -> true
    | ("false" | "0") -> false
    | "last" -> last
    | NAME -> atom

NAME: /[a-z][a-z0-9_]*/
_UNTIL: /U(?![a-z])/
_WEAK_UNTIL: /W(?![a-zX])/
_RELEASE: /R(?![a-z])/
_NEXT: /X(?![a-z[])/
_STRONG_NEXT: "X[!]"
_WEAK_NEXT: /WX(?![a-z])/
_EVENTUALLY: /F(?![a-z])/
_ALWAYS: /G(?![a-z])/
%ignore /\s+/
"""

# An operator and its first operand, where Spot would bracket the other way.
GROUPED_OTHERWISE = {
    ("until", "release"): "a R b U c",
    ("weak_until", "release"): "a R b W c",
    ("iff", "implies"): "a -> b <-> c",
}


class Formula(NamedTuple):
    """An operator, named as in the grammar, and its operands. An atom has a name instead."""

    operator: str
    operands: tuple[Formula, ...] = ()
    name: str = ""

    def subformulas(self) -> list[Formula]:
        """Each distinct subformula, from left to right, after its operands."""
        inner = [part for operand in self.operands for part in operand.subformulas()]
        return list(dict.fromkeys([*inner, self]))

    def atoms(self) -> tuple[str, ...]:
        return tuple(part.name for part in self.subformulas() if part.name)


def parse(text: str) -> Formula:
    """`text` as a tree. A syntax error shows its position."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"a formula has at most {MAX_LENGTH:,} characters, got {len(text):,}")
    try:
        tree = _parser().parse(text)
    except lark.UnexpectedInput as error:
        raise ValueError(_explain(text, error)) from None
    _check_one_reading(tree)
    return _from_tree(tree, MAX_NESTING)


@functools.cache
def _parser() -> lark.Lark:
    return lark.Lark(GRAMMAR, start="iff", parser="lalr", lexer="basic")


def _check_one_reading(tree: lark.Tree) -> None:
    """Refuse a formula in Spot's notation that Spot would read in another way."""
    nodes = list(tree.iter_subtrees())
    operators = {node.data for node in nodes}
    if {"strong_next", "next"} <= operators:
        raise ValueError(
            "this formula has both X[!] and a bare X, which is weak in Spot's notation and strong "
            "in ours; write X[!] for a strong next, and WX for a weak one"
        )
    if operators & {"strong_next", "weak_until"}:
        for (outer, first), chain in GROUPED_OTHERWISE.items():
            if any(node.data == outer and node.children[0].data == first for node in nodes):
                raise ValueError(
                    f"Spot groups {chain} to the right, and we to the left; add brackets"
                )


def _from_tree(tree: lark.Tree, levels_left: int) -> Formula:
    while tree.data == "brackets":
        tree = tree.children[0]
    if levels_left < 0:
        raise ValueError(f"a formula nests at most {MAX_NESTING} operators deep; flatten it")
    if tree.data == "atom":
        return Formula("atom", name=str(tree.children[0]))
    return Formula(str(tree.data), tuple(_from_tree(c, levels_left - 1) for c in tree.children))


def _explain(text: str, error: lark.UnexpectedInput) -> str:
    position = error.pos_in_stream or 0
    if not isinstance(error, lark.UnexpectedToken):
        problem = (
            f"unexpected {text[position]!r}. Labels are lower case, and the operators are "
            "! X X[!] WX F G R U W & | -> <->, with a space between a letter and a label"
        )
    elif error.token.type == "$END":
        position, problem = len(text.rstrip()), "it ends too soon; add a label or a bracket"
    elif error.token.endswith(">") and "NAME" not in error.expected:
        problem = f"a chain of {error.token} is ambiguous; add brackets"
    else:
        wanted = "a label" if "NAME" in error.expected else "an operator, or balanced brackets"
        problem = f"unexpected {str(error.token)!r}; expected {wanted}"
    line = "".join(" " if character.isspace() else character for character in text)
    return f"syntax error at position {position + 1}: {problem}\n  {line}\n  {' ' * position}^"
