"""The sentences in which the user is told what was found in time."""

from ..errors import listed
from .timeline import Timeline

MEASUREMENT_NOISE = (
    "The time series move smoothly and seem to be measured with noise. Adjusting for their noisy earlier "
    "values would give false edges, so the graph was found without that adjustment and has no lagged "
    "effects. An edge may therefore reflect a delayed effect, or a shared past, rather than an effect "
    "within one time step. To fit lagged effects all the same, set lags= (--lags) to the number of time "
    "steps to look back."
)


def on_timeline(timeline: Timeline) -> list[str]:
    notes = []
    if timeline.step.uneven:
        notes.append(
            "The time steps are uneven, so a lag of one step means the row before, however long ago that "
            "was. For lags of a fixed length, resample the rows to even steps."
        )
    if timeline.gaps:
        gaps = "1 gap" if timeline.gaps == 1 else f"{timeline.gaps:,} gaps"
        notes.append(
            f"The times have {gaps} of over {timeline.step.longest_wait:g} usual steps (a step is the "
            "typical time between consecutive rows). Rows before a gap are not used as the past of rows "
            "after it, so fewer rows inform the lagged effects. No action is needed, unless the gaps are "
            "errors in the time column."
        )
    if timeline.tied_rows:
        notes.append(
            f"{timeline.tied_rows:,} rows share their time with another row of the same domain, so their "
            "order is unknown and they get no lagged values. If they come from several units, such as people "
            "or machines, give the column that names the unit as domains= (--domain)."
        )
    return notes


def too_few_rows_for_lags(usable: int, lags: int, timeline: Timeline) -> str:
    problem = (
        f"Only {usable:,} of {len(timeline.units):,} rows have the {lags} previous time step(s) in their "
        "domain, which is too few rows to fit lagged effects. Choose fewer lags with lags= (--lags), or "
        "supply longer series without gaps."
    )
    return " ".join([problem, *on_timeline(timeline)])


def on_lost_domains(domains: list[str], lags: int) -> str:
    return (
        f"Domain {listed(domains)} is left out, since none of its rows can be used, so the results say "
        f"nothing about it. A row needs the {lags} previous time step(s) in its domain and, in panel data "
        "(several domains followed over the same times), a row of another domain at the same time. To keep "
        "the domain, give it more rows at consecutive times."
    )


def on_unlisted_lags(effects: list[tuple[str, str, int]], lags: int) -> str:
    """The note on `effects` (cause, effect, lag), strongest first, whose lag exceeds the user's `lags`."""
    pairs = listed(dict.fromkeys(f"{cause} on {effect}" for cause, effect, _ in effects))
    longest = max(lag for _, _, lag in effects)
    beyond = f" beyond lag {lags}" if lags else ""
    return (
        f"There are lagged effects{beyond}: {pairs}. In each pair, earlier values of the first column help "
        "to predict the second. The graph is adjusted for these effects, so they should not distort its "
        f"edges, but it does not list them. Set lags={longest} (--lags {longest}) to list them."
    )


def on_lags_against_knowledge(effects: list[tuple[str, str, int]]) -> str:
    """The note on lagged `effects` (cause, effect, lag) whose same-time edge the user has forbidden."""
    rules = [(f"{cause}:{lag}", effect) for cause, effect, lag in effects]
    return (
        f"An effect that you ruled out was found with a delay: {listed(map(' -> '.join, rules))}, where the "
        "number is the delay in time steps. Your constraints apply only within one time step. To rule out "
        f"the delayed effect too, add {rules[0]!r} to the forbidden edges (--forbid)."
    )


def on_cycles(columns: list[str], lengths: list[float]) -> str:
    shown = ", ".join(f"{length:.4g}" for length in lengths)
    return (
        f"Column {listed(columns)} follows a cycle of {shown} time steps. The graph is adjusted for the "
        "cycle, so two columns do not get an edge merely because both follow it. No action is needed."
    )


def on_drift(columns: list[str]) -> str:
    return (
        f"Column {listed(columns)} drifts within domains: its level changes over the order of the rows. The "
        "graph is adjusted for a linear trend over the rows only, so a curved trend or a jump that two "
        "columns share could still give a false edge. To adjust for curved trends and jumps too, name the "
        "time column in time= (--time)."
    )
