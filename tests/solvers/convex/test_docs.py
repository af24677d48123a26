from riskmin.solvers.convex.registry import SOLVERS
from riskmin.solvers.families.kernel.options import SVM_SOLVERS
from tests.support import CHECKOUT


def test_the_docs_table_is_the_registry():
    """On a failure, paste the printed table into the page."""
    table = "\n".join(
        f"| `{name}` | {' | '.join(map(', '.join, (solver.losses, solver.penalties, solver.options)))} |"
        for name, solver in (SOLVERS | SVM_SOLVERS).items()
    )
    print(table)
    assert f"|---|---|---|---|\n{table}\n\n" in (CHECKOUT / "docs/solvers.md").read_text()
