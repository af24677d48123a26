"""Which fields each kind of model takes. The way in for checking a recipe."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

from solvers.convex import registry
from solvers.core.settings import ForestOptions, KernelOptions, MlpOptions, Recipe, Unsupported

_NETWORK = {
    "loss": ("logistic",),
    "penalty": ("l2", "none"),
    "solver": ("adam", "sgd"),
    "multiclass": ("softmax",),
}
_CONVEX_ONLY = ("l1_ratio", "max_complexity", "max_risk", "epsilon", "intercept", "metric")
_MEANINGLESS = {
    "linear": ("kernel", "mlp", "forest"),
    "kernel": ("mlp", "forest"),
    "mlp": ("kernel", "forest", *_CONVEX_ONLY),
    "forest": ("kernel", "mlp", *_CONVEX_ONLY, *_NETWORK, "lam", "C", "solver_options", "max_epochs"),
}
_IN_SPEC = {"lam": "lambda", "metric": "validation.metric"}


class Offer(NamedTuple):
    model: str
    loss: str | None
    penalty: str | None
    solver: str
    certified: bool


OFFERS = [
    *(Offer("linear", *each, each.certified) for each in registry.COMBINATIONS),
    Offer("kernel", "hinge", "l2", "smo", True),
    *(
        Offer("mlp", *each, False)
        for each in product(_NETWORK["loss"], _NETWORK["penalty"], _NETWORK["solver"])
    ),
    Offer("forest", None, None, "auto", False),
]


def resolve(recipe: Recipe, classes: int) -> Recipe:
    """Fill in what was left out, and refuse what cannot be trained."""
    for name in _MEANINGLESS[recipe.model]:
        if getattr(recipe, name) != getattr(Recipe(), name):
            advice = f', or set model to "{name}"' * (name in _MEANINGLESS)
            raise Unsupported(
                f"{_IN_SPEC.get(name, name)} means nothing for model {recipe.model}. Leave it out{advice}."
            )
    if recipe.jitter and not recipe.is_svm:
        raise Unsupported("image.jitter shifts support vectors, so it needs model kernel without landmarks.")
    if recipe.jitter and (recipe.max_complexity or recipe.max_risk):
        raise Unsupported("image.jitter changes the rows, so a constraint has no meaning. Give lambda or C.")
    if recipe.model == "forest":
        return replace(recipe, forest=recipe.forest or ForestOptions())
    if recipe.model == "mlp":
        return _resolve_network(recipe)
    if recipe.model == "kernel":
        recipe = replace(recipe, kernel=_resolve_kernel(recipe.kernel or KernelOptions()))
    return registry.resolve(recipe, classes)


def _resolve_kernel(kernel: KernelOptions) -> KernelOptions:
    unused = {"rbf": ("degree", "coef0"), "linear": ("gamma", "degree", "coef0"), "polynomial": ()}
    for name in unused[kernel.type]:
        if getattr(kernel, name) is not None:
            raise Unsupported(f"kernel.{name} means nothing for kernel.type {kernel.type}. Leave it out.")
    if kernel.type != "polynomial":
        return kernel
    if (kernel.coef0 or 0.0) < 0:
        raise Unsupported("kernel.coef0 must be 0 or more, or the problem is not convex.")
    return replace(kernel, degree=kernel.degree or 3, coef0=kernel.coef0 or 0.0)


def _resolve_network(recipe: Recipe) -> Recipe:
    for name, values in _NETWORK.items():
        if getattr(recipe, name) not in (None, "auto", *values):
            raise Unsupported(
                f"model mlp cannot take {name} {getattr(recipe, name)}. It takes: {', '.join(values)}."
            )
    recipe = replace(
        recipe,
        loss="logistic",
        penalty=recipe.penalty or ("l2" if recipe.strengths else "none"),
        multiclass="softmax",
        mlp=recipe.mlp or MlpOptions(),
    )
    registry.check_strength(recipe)
    return recipe
