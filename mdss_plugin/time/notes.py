"""The sentences in which the user is told what was found in time."""

from ..errors import listed
from .timeline import Timeline

MEASUREMENT_NOISE = (
    "The series move smoothly and seem to be measured with noise, which would give false edges between their "
    "changes from step to step. So the graph was found from the values themselves, and no lagged effect was "
    "fitted. Set lags= (--lags) to fit lagged effects all the same."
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
            f"The times have {gaps} of over {timeline.step.longest_wait:g} usual steps. Rows before a gap "
            "are not used as the past of rows after it."
        )
    if timeline.tied_rows:
        notes.append(
            f"{timeline.tied_rows:,} rows share their time with another row of the same domain, so it is not "
            "known which row came before them. If they come from several units, such as people or machines, "
            "name the column of units as domains (--domain)."
        )
    return notes


def too_few_rows_for_lags(usable: int, lags: int, timeline: Timeline) -> str:
    problem = (
        f"Only {usable:,} of {len(timeline.units):,} rows have {lags} unbroken steps before them in their "
        "domain, which is too few to fit lagged effects. Choose fewer lags."
    )
    return " ".join([problem, *on_timeline(timeline)])


def on_lost_domains(domains: list[str], lags: int) -> str:
    return (
        f"Domain {listed(domains)} is left out, since none of its rows can be used: a row needs {lags} "
        "unbroken steps before it and, in a panel, another unit at the same time."
    )


def on_unlisted_lags(effects: list[tuple[str, str, int]], lags: int) -> str:
    """`effects` are (cause, effect, lag), the strongest first. `lags` is the user's option."""
    pairs = listed(dict.fromkeys(f"{cause} on {effect}" for cause, effect, _ in effects))
    longest = max(lag for _, _, lag in effects)
    beyond = f" beyond lag {lags}" if lags else ""
    return (
        f"There are lagged effects{beyond}: {pairs}. The graph is adjusted for them, but does not list "
        f"them. Set lags={longest} (--lags {longest}) to list them."
    )


def on_lags_against_knowledge(effects: list[tuple[str, str, int]]) -> str:
    """`effects` are (cause, effect, lag)."""
    rules = [(f"{cause}:{lag}", effect) for cause, effect, lag in effects]
    return (
        f"Your knowledge rules out edges within one time step only, and a lagged effect goes against it: "
        f"{listed(map(' -> '.join, rules))}, where the number is the lag. To rule that out too, forbid "
        f"{rules[0]!r} (--forbid)."
    )


def on_cycles(columns: list[str], lengths: list[float]) -> str:
    shown = ", ".join(f"{length:.4g}" for length in lengths)
    return (
        f"Column {listed(columns)} follows a cycle of {shown} steps. The graph is adjusted for it, so the "
        "cycle alone gives no edge."
    )


def on_drift(columns: list[str]) -> str:
    return (
        f"Column {listed(columns)} drifts within domains. The graph is adjusted for a straight trend; to "
        "adjust it for any other drift, give the times as time= (--time)."
    )
