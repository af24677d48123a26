"""What the kernel family takes."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

from annotated_types import Gt, Interval

from riskmin.solvers.convex.registry import Solver
from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.options import Count, option

# It works on a kernel's values, where the other solvers work on features.
SVM_SOLVERS = {"smo": Solver("smo:smo", ("hinge",), ("l2",), package="riskmin.solvers.families.kernel")}
LEAST_LINES = 512  # of kernel values that are cached, whatever the limit on memory

_UNUSED = {"rbf": ("degree", "coef0"), "linear": ("gamma", "degree", "coef0"), "polynomial": ()}


@dataclass(frozen=True)
class KernelOptions:
    """For `model: "kernel"`. The parameters are as in LIBSVM."""

    type: Literal["rbf", "polynomial", "linear"] = "rbf"
    gamma: Annotated[float, Gt(0)] | None = option("Left out, it suits the spread of the rows.", None)
    degree: Annotated[int, Interval(ge=1, le=100)] | None = option("Of the polynomial; 3 if left out.", None)
    coef0: float | None = option("Of the polynomial; 0 if left out.", None)
    landmarks: Count | None = option("Approximate the kernel through this many rows.", None)

    def resolved(self) -> "KernelOptions":
        for name in _UNUSED[self.type]:
            if getattr(self, name) is not None:
                raise Unsupported(f"kernel.{name} means nothing for kernel.type {self.type}. Leave it out.")
        if self.type != "polynomial":
            return self
        if (self.coef0 or 0.0) < 0:
            raise Unsupported("kernel.coef0 must be 0 or more, or the problem is not convex.")
        return replace(self, degree=self.degree or 3, coef0=self.coef0 or 0.0)
