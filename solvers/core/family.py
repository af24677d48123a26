"""A kind of model: which settings it takes, and how it is trained.

The command line makes its flags from the families, so a family's own module must be quick to import. It
imports its numerics, and with them numba, inside the methods that need them.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, Generic, NamedTuple

from typing_extensions import TypeVar

from riskmin.solvers.core.errors import Unsupported
from riskmin.solvers.core.model import Model
from riskmin.solvers.core.results import Fit, StopReason
from riskmin.solvers.core.run import Run, Work
from riskmin.solvers.core.settings import FitSettings

if TYPE_CHECKING:
    from riskmin.solvers.core.folds import TrainingSet
    from riskmin.solvers.core.stages import Stages

S = TypeVar("S", bound=FitSettings, default=Any)


class Offer(NamedTuple):
    """A loss, a penalty and a solver that a family takes together."""

    loss: str | None = None
    penalty: str | None = None
    solver: str = "auto"
    certified: bool = False  # its models carry a duality gap, for lambda above 0


class Size(NamedTuple):
    """Of a job's data, as far as it is known before the features are made."""

    rows: int
    width: int
    entries: int
    classes: int
    fits: int  # that are held at once: the final one, and one for each fold
    feature_bytes: int = 0  # that each fit's own copy of the features takes
    encoding_seconds: float = 0.0
    is_sharded: bool = (
        False  # the rows are on a cluster, and the memory in question is the job's own worker's
    )
    is_packed: bool = False  # genotypes, at two bits an entry
    held_rows: int = 0  # whose scores are pooled for the held-out figures

    @property
    def work(self) -> float:
        """Of one pass over the data, in plain entries."""
        return self.entries / 16 if self.is_packed else self.entries

    def of_share(self, share: float) -> "Size":
        """For this share of the rows."""
        entries = int(share * self.entries)
        return self._replace(
            rows=int(share * self.rows),
            width=min(self.width, entries),
            entries=entries,
            encoding_seconds=share * self.encoding_seconds,
        )


class Shape(NamedTuple):
    """What `auto` knows of the data when it asks a family for candidates."""

    size: Size  # of the features as that family takes them. Its `fits` are those of one candidate
    is_table: bool
    is_sparse: bool  # a text, or a sparse matrix
    is_image: bool
    has_categories: bool
    has_missing: bool  # numbers
    has_image_shape: bool = False  # the spec or the dataset says how a row's pixels are laid out

    @property
    def tamed(self) -> dict[str, Any]:
        """The spec's fields that make columns easy for a model that takes sums of them."""
        scale = "global" if self.is_image else "auto" if self.is_sparse and not self.is_table else "robust"
        return {"scale": scale} | ({"missing": "indicator"} if self.has_missing else {})


class Candidate(NamedTuple):
    """Something for `auto` to try."""

    name: str
    fields: dict[str, Any]  # of a spec, beside `model`
    seconds: float  # roughly the most that its fits take on two cores
    worth: float = 0.2  # the share of the job's seconds beyond which it is not worth trying


class CheaperSettings(NamedTuple):
    """Settings that need less memory and time, and how a user would ask for them."""

    advice: str
    settings: FitSettings


class FoldFit(NamedTuple):
    model: Model
    stop_reason: StopReason
    meets_constraint: bool = True


class Family(ABC, Generic[S]):
    """A subclass needs only `name`, `model_class` and `fit`. The rest has defaults."""

    name: str  # the spec's `model`, and the spec's field that holds the options
    Settings: type[Any] = FitSettings
    Options: type[Any] | None = None  # see `core/options.py`
    fields: Collection[str] = ()  # those that it takes, of the spec's fields that not every family does
    offers: Sequence[Offer] = (Offer(),)
    raw_columns = False  # it takes a category as one code, a missing number as NaN, and no scaling
    skips_empty_columns = False  # its model is the same without the columns that no training row has
    most_scaled_bytes = math.inf  # of a matrix that it scales by default, at the cost of a copy for each fit
    needs_image = (
        False  # its rows must be images: `settings.image` has their shape, and pixels have one scale
    )
    fills_its_time = False  # a fit uses all the time that it is given, so each must get only its share
    draws_rows = True  # a fit draws samples of its rows or sets some aside, and so needs their `Split`
    out_of_bag = False  # its figures on training rows come from members that did not see those rows
    compares = False  # it has no `fit`: the service tries other families' `candidates`, and blends them
    resumes = False  # after a lost worker, its fits go on from `Run.checkpoint`
    progress_note: str | None = None  # what a user needs to know to read its progress
    worth_helping = 50_000  # entries, from which a fold takes longer than it takes another worker to begin

    @abstractmethod
    def model_class(self) -> type[Model]: ...

    def settings(self, values: Mapping[str, Any]) -> S:
        """From those of `values` that its `Settings` have."""
        own = {each.name: values[each.name] for each in fields(self.Settings) if each.name in values}
        return self.Settings(**own | {"family": self.name})

    def shortfall(self, fit: Fit) -> str:
        """For the user of a fit that did not converge."""
        return f"Training was cut short ({fit.stop_reason}). The model is the best so far."

    def missing_library(self) -> str | None:
        """If training needs one that is not installed: a message that says how to get it."""
        return None

    def fit(self, data: "TrainingSet", settings: S, run: Run) -> Fit:
        """`settings` are resolved. When `run` is out of time, return the best model so far."""
        raise NotImplementedError

    def fit_fold(self, data: "TrainingSet", settings: S, run: Run) -> FoldFit:
        """`fit`, where only the model is wanted."""
        fit = self.fit(data, settings, run)
        return FoldFit(fit.model, fit.stop_reason)

    def resolve(self, settings: S, classes: int) -> S:
        """Fill in what was left out, and raise `Unsupported` for what cannot be trained."""
        return settings

    def takes_packed(self, settings: S) -> bool:
        """Whether it can be fitted to genotypes as they are stored. Otherwise they are unpacked for it."""
        return False

    def named_columns(self, settings: S) -> dict[str, str]:
        """The number columns that its options name, each with the field that does. See `settings.named`."""
        return {}

    def candidates(self, shape: Shape, seconds: float) -> Iterator[Candidate]:
        """What `auto` should try, if the whole job has so many seconds.

        `auto` goes on to the others only if the first does well. It leaves out any that would take too long.
        """
        settings = self.resolve(
            self.settings({"options": self.Options and self.Options()}), shape.size.classes
        )
        yield Candidate(self.name, {}, shape.size.fits * self.least_seconds(settings, shape.size))

    def tunes(self, settings: S) -> bool:
        """Whether the settings leave something to be chosen by held-out rows."""
        return False

    def stages(self, data: "TrainingSet", fits: int, settings: S, run: Run) -> "Stages":
        """Where it `tunes`: what there is to choose from. So many `fits` will go through them together."""
        raise NotImplementedError

    def subproblems(self, data: "TrainingSet", settings: S, run: Run) -> Work:
        """For a helper: the binary subproblems that `fit` hands out, if it does."""
        raise NotImplementedError

    def check_shards(self, settings: S) -> None:
        """Raise `Unsupported` unless it can fit rows that are in shards on a cluster."""
        raise Unsupported(f"model {self.name} is trained on one machine")

    def memory(self, settings: S, size: Size) -> float:
        """Bytes, roughly, beyond the stored dataset and the features."""
        return 0.0

    def least_seconds(self, settings: S, size: Size) -> float:
        """Roughly how long two cores take to make a first model that is of some use."""
        return 0.0

    def scoring_seconds(self, settings: S, rows: int) -> float:
        """Where it `fills_its_time`: roughly how long two cores take to score so many rows."""
        return 0.0

    def cheaper_settings(self, settings: S) -> Iterator[Iterator[CheaperSettings]]:
        """The ways to need less memory and time. Each is a series of ever smaller jobs."""
        return iter(())


def halvings(
    settings: FitSettings, option: str, start: int, spell: Callable[[int], Any] = int
) -> Iterator[CheaperSettings]:
    """The family's `option` at `start`, at half of that, and so on. `spell` makes its value from a count."""
    while start:
        options = replace(settings.options, **{option: spell(start)})
        yield CheaperSettings(
            f"{settings.family}.{option} {spell(start)}", replace(settings, options=options)
        )
        start //= 2
