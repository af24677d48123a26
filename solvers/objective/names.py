"""The losses and penalties by name, and what is known of each without computing it."""

from typing import NamedTuple


class Traits(NamedTuple):
    smooth: bool
    convex: bool
    most_curvature: float = 1.0  # for a loss with a kink, what first steps are sized by
    scale_free: bool = False  # only the sign of the margin matters, or w = 0 is a minimum


LOSS_TRAITS = {
    "logistic": Traits(smooth=True, convex=True, most_curvature=0.25),
    "hinge": Traits(smooth=False, convex=True),
    "squared_hinge": Traits(smooth=True, convex=True, most_curvature=2.0),
    "perceptron": Traits(smooth=False, convex=False, scale_free=True),
    "sigmoid": Traits(smooth=True, convex=False, most_curvature=0.1),
    "zero_one": Traits(smooth=False, convex=False, scale_free=True),
}
L1_RATIOS = {"l2": 0.0, "l1": 1.0, "elastic_net": 0.5}  # the share of the l1 term, unless `l1_ratio` says
PENALTIES = (*L1_RATIOS, "exp_square", "l_half", "l0", "none")
