from riskmin.solvers.convex.registry import SOLVERS
from riskmin.solvers.families.kernel.options import SVM_SOLVERS
from tests.support import CHECKOUT


def test_the_docs_table_is_the_registry():
    """On a failure, run `make docs`."""
    table = "\n".join(
        f"| `{name}` | {' | '.join(map(', '.join, (solver.losses, solver.penalties, solver.options)))} |"
        for name, solver in (SOLVERS | SVM_SOLVERS).items()
    )
    assert f"|---|---|---|---|\n{table}\n\n" in (CHECKOUT / "docs/reference.md").read_text()
