"""An effect from the fitted model, where there are no rows, or where a hidden cause must be allowed for."""

from dataclasses import replace

import numpy as np

from ...constants import INTERVAL_Z
from ..structural.alternative_orders import rival_effects
from ..structural.contrast import Intervention, difference, undetermined
from ..structural.model import StructuralModel
from .adjustment import Adjustment
from .estimation import NEGLIGIBLE, Answer, Reading
from .inference import Estimate, UndeterminedError
from .sample import Key, Question, Sample, codes_of
from .screening import LinearEffects
from .standardisation import OUTCOME


def modelled(
    model: StructuralModel,
    question: Question,
    adjustment: Adjustment,
    domain: int | None,
    firm: bool,
    hidden: bool,
) -> Answer:
    """The difference of two interventions. What open edges change comes from lines on simulated rows.

    With `hidden`, the cause and the outcome may share a hidden cause, or one may act on the other.
    """
    cause, outcome = model.places[question.cause], model.places[question.outcome]
    values = question.values and tuple(
        model.variables[cause].standardised(np.array(question.values)).tolist()
    )
    asked = Intervention(cause, outcome, None if question.log_odds else values, domain, question.lag)
    path = asked.path(model)
    if undetermined(path, {question.cause, *(each.variable.column.name for each in path)}, domain):
        raise UndeterminedError("they are too few, a cause is constant, or levels are too many")
    value, margin = difference(model, asked)
    best, rows = (
        Estimate(value, (margin / INTERVAL_Z) ** 2),
        model.rows.sum() if domain is None else model.rows[domain],
    )
    sample, context = _simulated(model, asked, [*adjustment.fixed, *adjustment.optional])
    lines = LinearEffects(sample, question, [*adjustment.fixed, *context], adjustment.optional, rows)
    own, notes = lines.given(adjustment.chosen), []
    others = [lines.given(choice) for choice in adjustment.choices]
    if question.lag:
        others = [best._replace(value=value + change) for change in rival_effects(model, asked, firm)]
    elif path:  # only the difference from the best graph is taken from straight lines
        others = [each._replace(value=each.value + value - own.value) for each in others]
    if not margin:
        # BIC passes over an effect of up to sqrt(log rows) standard errors.
        unseen = Estimate(0.0, own.variance * (1 + np.sqrt(np.log(rows + 1)) / INTERVAL_Z) ** 2)
        is_reversed = not question.lag and not hidden and abs(own.value) > unseen.margin
        best = own if is_reversed else unseen
        notes += (
            []
            if is_reversed
            else ["The model has no path between them. That does not show that there is none."]
        )
    others = [
        each
        for each in [*others, *([own] if hidden else [])]
        if abs(each.value - best.value) > NEGLIGIBLE * best.margin
    ]
    return Answer(Reading.of(best), [Reading.of(each) for each in others], notes=notes)


def _simulated(model: StructuralModel, asked: Intervention, names: list[str]) -> tuple[Sample, list[Key]]:
    """Rows as they are, and the keys of the past, the time and the hidden factors among their columns."""
    simulation = asked.simulation(model, *(model.places[name] for name in names))
    drawn = {place: each[0, 0] for place, each in simulation.run().items()}
    groups = codes_of(np.broadcast_to(simulation.laws[asked.outcome].places[0], simulation.rows))
    sample, context = Sample({}, {}, groups, np.ones(len(groups))), list[Key]()
    for place, values in drawn.items():
        variable = model.variables[place]
        key = (place,) if variable.in_context else variable.column.name
        if variable.in_context and model.twins.get(place) != asked.cause:
            context.append(key)
        own = variable.codes(values) * 1.0 if variable.column.is_discrete else variable.own_units(values)
        column = replace(variable.column, power=1.0) if variable.in_context else variable.column
        sample = sample.with_column(
            key, values if variable.in_context and not column.is_discrete else own, column
        )
    name = model.variables[asked.outcome].column.name
    return sample.with_column(OUTCOME, sample.values[name], sample.columns[name]), context
