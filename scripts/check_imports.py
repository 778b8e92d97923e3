"""Fails if the modules of a crate import each other in a circle.

Siblings are compared at every depth, and a module counts together with all that is below it. A name that a module only
passes on with `use` counts for the module that defines it. A module and its own children may use each other.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

Module = tuple[str, ...]

COMMENT_OR_STRING = re.compile(r"""//[^\n]*|r(#+)".*?"\1|'(?:\\.|[^\\'])'|"(?:\\.|[^\\"])*\"""", re.DOTALL)
INLINE_TESTS = re.compile(r"#\[cfg\(test\)\]\s*mod \w+ \{.*", re.DOTALL)
USE = re.compile(r"\buse\s+([^;]+);")
INLINE_PATH = re.compile(r"(?<![\w:$])(?:crate|super)(?:::\w+)+")


def expand(tree: str, prefix: Module = ()) -> Iterator[tuple[Module, str]]:
    """Each path of a `use` tree, with the name that it is given."""
    depth = 0
    start = 0
    for at, letter in enumerate(tree + ","):
        depth += (letter == "{") - (letter == "}")
        if letter != "," or depth:
            continue
        head, brace, rest = tree[start:at].strip().partition("{")
        start = at + 1
        head, _, alias = head.partition(" as ")
        path = prefix + tuple(part for part in head.strip().split("::") if part and part != "self")
        if brace:
            yield from expand(rest[:-1], path)
        elif head:
            yield path, alias or path[-1]


class Crate:
    def __init__(self, source: Path) -> None:
        self.code: dict[Module, str] = {}
        for file in source.rglob("*.rs"):
            parts = file.relative_to(source).with_suffix("").parts
            if parts[-1] != "tests":
                module = parts[:-1] if parts[-1] in ("mod", "lib", "main") else parts
                self.code[module] = INLINE_TESTS.sub("", COMMENT_OR_STRING.sub("", file.read_text()))
        self.uses = {
            module: [item for tree in USE.findall(code) for item in expand(tree)] for module, code in self.code.items()
        }

    def definer(self, place: Module, path: Module) -> Module | None:
        """The module that defines what `path` names in `place`, if it is in this crate."""
        if path[0] not in ("crate", "super") and (*place, path[0]) not in self.code:
            return None
        for name in path:
            if name == "crate":
                place = ()
            elif name == "super":
                place = place[:-1]
            elif (*place, name) in self.code:
                place = (*place, name)
            else:
                passed_on = [source for source, given in self.uses[place] if given == name]
                return self.definer(place, passed_on[0]) if passed_on else place
        return place

    def circles(self) -> Iterator[str]:
        needs: dict[Module, dict[Module, str]] = defaultdict(dict)
        for module, code in self.code.items():
            inline = [tuple(path.split("::")) for path in INLINE_PATH.findall(USE.sub("", code))]
            for path in [path for path, _ in self.uses[module]] + inline:
                other = self.definer(module, path) or ()
                pairs = enumerate(zip(module, other, strict=False))
                fork = next((at for at, (ours, theirs) in pairs if ours != theirs), None)
                if fork is not None:
                    reason = f"{'::'.join(module)} uses {'::'.join(path)}"
                    needs[module[: fork + 1]].setdefault(other[: fork + 1], reason)
        while True:
            try:
                TopologicalSorter(needs).prepare()
                return
            except CycleError as error:
                circle = error.args[1]
                yield "; ".join(needs[user].pop(used) for used, user in pairwise(circle))


def main() -> int:
    sources = sorted((Path(__file__).parent.parent / "crates").glob("*/src"))
    circles = [f"{source.parent.name}: {circle}" for source in sources for circle in Crate(source).circles()]
    sys.stdout.writelines(f"{circle}\n" for circle in circles)
    return 1 if circles else 0


if __name__ == "__main__":
    sys.exit(main())
