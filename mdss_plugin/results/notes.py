"""The sentences that the printed summary and the report share."""

import math

from ..answers.questions import questions_in
from .record import Record, is_given
from .wording import counted, printable

MOST_QUESTIONS = 3
VERDICTS_ON_MODEL = {
    True: "The model passed its goodness-of-fit check, so nonlinearity, the shape of the residuals and "
    "coefficients that differ between domains count as evidence for the edges' directions.",
    False: "The model's assumptions (residuals independent of the causes) were not confirmed, as is usual "
    "for real data. So directions are tentative: they rest on what you specified, experiments and patterns "
    "in other data sets.",
}


def title(result: Record) -> str:
    variables = counted(len(result.names), "variable")
    domains = counted(len(result.domains), "domain")
    rows = counted(sum(result.domains.values()), "row")
    dropped = f" ({result.dropped_rows:,} more were dropped)" if result.dropped_rows else ""
    return f"MDSS on {variables}, {domains}, {rows}{dropped}"


def settings(result: Record) -> str:
    options = result.options
    parts = [f"{name}={options[name]}" for name in ("model", "search", "direction")]
    if options["time_order"]:
        parts.append("rows in time order")
    phrases = {"time": "ordered in time by", "sample_weight": "weighted by", "clusters": "clustered by"}
    for name, phrase in phrases.items():
        if options.get(name):
            parts.append(f"{phrase} {printable(options[name])}")
    for name, noun in (("lags", "lag"), ("bootstrap", "resample")):
        if options.get(name):
            parts.append(counted(options[name], noun))
    return f"settings: {', '.join(parts)}"


def verdict_on_graph(result: Record) -> str:
    """What the data say of a graph that the user gave."""
    if result.objections.empty:
        return (
            "The data raise no objection to your graph: no edge looks missing, reversed or needless. "
            "Others may fit too."
        )
    counts = result.objections["kind"].value_counts(sort=False)
    kinds = ", ".join(counted(count, kind) for kind, count in counts.items())
    return f"The data object to the graph: {kinds}."


def key_to_changes(result: Record) -> list[str]:
    """What the columns of the table of changing mechanisms mean."""
    lines = [
        "Mechanism: a variable's distribution given its causes. Log odds: evidence that it differs between "
        "domains (3 means odds of 20 to 1)."
    ]
    if (result.changes["evidence"] == math.inf).any():
        lines.append("Certain: the variable is constant within at least one domain.")
    if len(result.shifts):
        reference = result.options.get("reference")
        baseline = f"domain {printable(reference)}" if reference else "its baseline"
        lines.append(
            f"Shift: how far the variable is from {baseline} at equal causes, in standard deviations."
        )
    return lines


def key_to_edges(result: Record) -> list[str]:
    """What the columns of the table of edges mean."""
    lines = []
    if len(result.weights):
        lines.append(
            "Weight: the mean change in an edge's right variable per unit of its left, if that is the "
            "cause, all else fixed."
        )
    if (result.edges["form"] == "additive").any():
        lines.append(
            "Additive: this edge was fitted as a curve (a spline), so its listed weight is the curve's "
            "average slope."
        )
    strength = "Strength: the absolute partial correlation."
    if is_given(result):
        return [*lines, strength]
    if result.options["min_strength"]:
        strength += f" Edges below min_strength = {result.options['min_strength']:g} are not reported."
    ignored = "feedback" if result.options.get("hidden") else "hidden causes, feedback"
    lines.append(strength)
    lines.append(
        f"P(direction): the probability that the left variable causes the right, given no {ignored} or "
        "selection bias."
    )
    if result.options["bootstrap"]:
        lines.append(
            "Edge and arrow frequency: the fraction of bootstrap resamples that find the edge, and find this "
            "direction."
        )
    return lines


def on_directions(result: Record) -> list[str]:
    """Paragraphs on what the directions rest on, and on how to settle the open ones."""
    if is_given(result) or result.edges.empty:
        return []
    paragraphs = []
    if result.model_fits is not None:
        paragraphs.append(VERDICTS_ON_MODEL[result.model_fits])
    if (result.pdag > result.dag).any():
        paragraphs += _on_open_edges(result)
    return paragraphs


def _on_open_edges(result: Record) -> list[str]:
    if result.options.get("hidden"):
        return [
            "An open edge (--) may point either way, or stand for a hidden common cause. An experiment on "
            "one of its two variables would tell which. So may a further column that is known to cause just "
            "one of them: measure it, and give it as a root."
        ]
    questions = questions_in(result)[:MOST_QUESTIONS]
    pairs = zip(questions["first"], questions["second"], strict=True)
    edges = ", ".join(f"{printable(first)} -- {printable(second)}" for first, second in pairs)
    return [
        "To direct the open edges, run again with a causal order: knowledge=Knowledge(tiers=...), or the "
        "flag --tier.",
        f"It would help most to know the direction of {edges} (--require), or to run an experiment on "
        f"{printable(questions['experiment'][0])}. result.questions ranks all edges of unknown direction.",
    ]
