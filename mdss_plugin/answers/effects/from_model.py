"""An effect from the fitted model, where there are no rows, or where a hidden cause must be allowed for."""

from dataclasses import replace

import numpy as np

from ...constants import INTERVAL_Z
from ..structural.alternative_orders import changes_in_effect
from ..structural.contrast import Intervention, difference, undetermined
from ..structural.model import StructuralModel
from . import notes
from .adjustment import Adjustment
from .estimation import NEGLIGIBLE, Answer, Reading
from .inference import Estimate, UndeterminedError
from .sample import OUTCOME, Key, Question, Sample, codes_of
from .screening import LinearEffects


def modelled(
    model: StructuralModel,
    question: Question,
    adjustment: Adjustment,
    domain: int | None,
    firm: bool,
    maybe_confounded: bool,
) -> Answer:
    """The effect as the difference of two interventions simulated from `model`, in one `domain` or all.

    The alternatives are for other directions of the unsettled edges. They come from linear regressions on
    simulated rows or, with a lag, from other causal orders (with `firm`, those that add no collider).
    `maybe_confounded` says that a hidden common cause of the cause and the outcome may be an edge instead,
    and adds the regression estimate. Alternatives within `NEGLIGIBLE` margins of the effect are dropped.
    Without a directed path the effect is 0 with a widened interval. A regression estimate outside that
    interval replaces it, unless there is a lag or `maybe_confounded`.
    """
    intervention = _intervention(model, question, domain)
    path = intervention.path(model)
    moved = {question.cause, *(mechanism.variable.column.name for mechanism in path)}
    if undetermined(path, moved, domain):
        raise UndeterminedError(notes.MODEL_UNDETERMINED)
    value, variance = difference(model, intervention)
    best = Estimate(value, variance)

    rows = model.rows_in(domain)
    sample, context = _simulated(model, intervention, [*adjustment.fixed, *adjustment.optional])
    linear = LinearEffects(sample, question, [*adjustment.fixed, *context], adjustment.optional, rows)
    regression = linear.given(adjustment.chosen)
    if question.lag:
        others = [
            best._replace(value=value + change) for change in changes_in_effect(model, intervention, firm)
        ]
    else:
        # Along a path, only the difference from the best graph is taken from the regressions.
        shift = value - regression.value if path else 0.0
        others = [linear.given(choice) for choice in adjustment.choices]
        others = [each._replace(value=each.value + shift) for each in others]
    if maybe_confounded:
        others.append(regression)

    remarks = []
    if not variance:
        best = _undetected(regression, rows)
        if not question.lag and not maybe_confounded and abs(regression.value) > best.margin:
            # The path runs the other way in the graph, but the question puts the cause first.
            best = regression
        else:
            remarks.append(notes.no_path(question))
    others = [each for each in others if abs(each.value - best.value) > NEGLIGIBLE * best.margin]
    return Answer(Reading.of(best), [Reading.of(each) for each in others], notes=remarks)


def _intervention(model: StructuralModel, question: Question, domain: int | None) -> Intervention:
    """Translate a question about an effect into an intervention to simulate from the fitted model.

    The cause and the outcome become positions in `model.variables`. The two values of the cause to compare
    are put on the model's standardised scale. They are None, for the effect of one more unit or level, if the
    question gives none or asks for log odds. `domain` is a position, or None for all domains, and
    `question.lag` is the number of time steps from the cause to the outcome.
    """
    cause = model.places[question.cause]
    values = None
    if question.values and not question.log_odds:
        low, high = model.variables[cause].standardised(np.array(question.values)).tolist()
        values = low, high
    return Intervention(cause, model.places[question.outcome], values, domain, question.lag)


def _undetected(regression: Estimate, rows: float) -> Estimate:
    """An effect of 0, with an interval that holds what the search could have missed.

    BIC drops an effect of up to about ``sqrt(log(rows + 1))`` of the `regression`'s standard errors, so the
    half-width of the normal 95% interval grows by that many.
    """
    widening = 1 + np.sqrt(np.log(rows + 1)) / INTERVAL_Z
    return Estimate(0.0, regression.variance * widening**2)


def _simulated(
    model: StructuralModel, intervention: Intervention, names: list[str]
) -> tuple[Sample, list[Key]]:
    """Rows drawn with no intervention: the cause, the outcome, the variables `names`, and their ancestors.

    The rows have weight 1, and are grouped by domain. The user's columns are keyed by name, and hold level
    codes or the data's units. The outcome is repeated under the key `OUTCOME`. Variables that the model added
    (`in_context`: lags, trends and hidden factors) have the key ``(position,)``, and their numbers stay
    standardised and untransformed.

    Also returns the keys of those added variables, to adjust for. It omits a hidden variable that stands for
    the cause's own noise, which `model.twins` maps to the cause.
    """
    sampler = intervention.observational_sampler(model, *(model.places[name] for name in names))
    drawn = sampler.run()  # by variable's position: (parameter draws, scenarios, rows)
    domains = sampler.equations[intervention.outcome].places[0]  # a code of each row's domain
    groups = codes_of(np.broadcast_to(domains, sampler.rows))
    sample = Sample({}, {}, groups, np.ones(len(groups)))
    context: list[Key] = []
    for place, draws in drawn.items():
        variable = model.variables[place]
        values = draws[0, 0]  # (rows,): the only parameter draw and the only scenario
        if variable.column.is_discrete:
            values = variable.codes(values).astype(float)
        if variable.in_context:
            sample = sample.with_column((place,), values, replace(variable.column, power=1.0))  # no transform
            if model.twins.get(place) != intervention.cause:  # it is not the cause's own noise
                context.append((place,))
        else:
            values = values if variable.column.is_discrete else variable.own_units(values)
            sample = sample.with_column(variable.column.name, values, variable.column)
    outcome = model.variables[intervention.outcome].column.name
    return sample.with_column(OUTCOME, sample.values[outcome], sample.columns[outcome]), context
