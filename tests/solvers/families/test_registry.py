"""What holds for the families as a whole."""

import ast
import re

from riskmin.solvers.families.registry import FAMILIES
from tests.support import CHECKOUT
from tests.support.needs import needs

NAMES = "|".join(FAMILIES)
A_NAME = re.compile(rf"(not_(a_)?)?({NAMES})")


def names_a_family(path):
    """As a value in its code. Prose may use the words."""
    if path.suffix == ".js":
        return re.search(rf"""["'`]({NAMES})["'`]|\b({NAMES}):|\.({NAMES})\b""", path.read_text())
    nodes = list(ast.walk(ast.parse(path.read_text())))
    values = [node.value for node in nodes if isinstance(node, ast.Constant)]
    values += [node.attr for node in nodes if isinstance(node, ast.Attribute)]
    return any(isinstance(value, str) and A_NAME.fullmatch(value) for value in values)


def test_two_files_outside_the_families_name_one():
    needs("time")
    sources = [
        path
        for name in ("riskmin", "service", "solvers", "workers")
        for path in (CHECKOUT / name).rglob("*.py")
    ]
    sources += (CHECKOUT / "service/web").glob("*.js")
    naming = {str(path.relative_to(CHECKOUT)) for path in sources if names_a_family(path)}
    assert {name for name in naming if not name.startswith("solvers/families/")} == {
        "solvers/convex/settings.py",  # the default
        "service/models/abilities.py",  # two error codes
    }
