"""Reading a model with its family and prior."""

from rsm.core.errors import RSMError
from rsm.core.factors.coding import Factors
from rsm.core.models.model import ModelLike, as_model
from rsm.core.models.nonlinear import Nonlinear
from rsm.core.notes import option
from rsm.family.kinds import FamilyLike, as_family
from rsm.optimality.priors.nonlinear import Sensitivities
from rsm.optimality.priors.prior import PriorLike, coefficient_draws
from rsm.optimality.priors.unit import LinearPredictor, UnitInformation

AnyModel = ModelLike | Nonlinear


def unit_information(
    model: AnyModel, factors: Factors, family: FamilyLike, prior: PriorLike
) -> UnitInformation | None:
    """Read a model with its family and prior. None stands for a polynomial with normal errors."""
    family = as_family(family)
    if isinstance(model, Nonlinear):
        if family is not None:
            raise RSMError("A nonlinear model has normal errors. Leave out ", option("family"), ".")
        return Sensitivities.of(model, factors, prior)
    terms = as_model(model, factors)
    if family is None:
        if prior is not None:
            raise RSMError(
                option("prior"),
                " makes no difference with normal errors. Leave it out, or give a family such as ",
                option("family", "binomial"),
                ".",
            )
        return None
    if family and not family.counts and prior is None:  # its weight is the same at every mean
        prior = {terms.columns[0]: 0.0}
    draws = coefficient_draws(prior, terms, family)
    return LinearPredictor(factors, terms.columns, draws, terms, family)
