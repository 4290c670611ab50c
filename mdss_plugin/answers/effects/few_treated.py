"""The error of a difference in differences with few treated units, whose own residuals cannot show it."""

from collections.abc import Sequence
from operator import attrgetter

import numpy as np

from ..student import satterthwaite_df
from . import notes
from .inference import Estimate, UndeterminedError
from .sample import Sample

#: With fewer treated units, clustered errors are too small: 72% of intervals held with two, 91% with five.
FEW_TREATED = 20
#: Fewer untreated units than this show no spread of their changes.
LEAST_CONTROLS = 3


def variance_with_few_treated(
    sample: Sample, residuals: np.ndarray, loadings: np.ndarray, untreated: np.ndarray, counted: np.ndarray
) -> Estimate:
    """The variance and the degrees of freedom of ``loadings @ outcome``, as an `Estimate` of 0.

    All arrays are (rows,). `residuals` are from the two-way fixed-effects fit on the mask `untreated`, and
    the effect is a mean over the mask `counted`. Units without a counted row add their clustered variance.
    Each other unit weights the times by its loadings. It adds the variance of that contrast over the
    controls, the units that are untreated at all those times (Conley and Taber, Review of Economics and
    Statistics 93, 2011), allowing for treated units that are noisier than the controls. If any has under
    `LEAST_CONTROLS` controls, all rows are instead taken as independent and equally noisy.

    The masks must be disjoint, and each counted unit must have an untreated row. `sample.groups` and
    `sample.times` code the units and times from 0, with no code unused. The degrees of freedom are at most
    the fewest controls less 1. With independent rows they are ``untreated rows - units - times + 1``, which
    counts the units and times that have an untreated row. In either case it raises if that is under 1.
    """
    assert sample.times is not None
    units, times = sample.groups, sample.times
    residual_df = untreated.sum() - len(np.unique(units[untreated])) - len(np.unique(times[untreated])) + 1
    if residual_df < 1:
        raise UndeterminedError(notes.TOO_FEW_UNTREATED)
    # All four are (units, times): the mean residual of such rows in each cell, and whether it has any.
    untreated_cells, is_untreated = _cell_means(sample, residuals, untreated)
    counted_cells, is_counted = _cell_means(sample, residuals, counted)
    treated_units = np.unique(units[counted])
    unit_totals = np.bincount(units, loadings * residuals * untreated)
    from_others = float(np.sum(np.delete(unit_totals, treated_units) ** 2))

    variances, ratios_before, ratios_throughout = [], [], []
    fewest_controls = np.inf
    for unit in treated_units:
        contrast = np.bincount(times, loadings * (units == unit))  # (times,): this unit's loadings
        in_contrast = abs(contrast) > 1e-9 * abs(contrast).max()
        controls = untreated_cells[is_untreated[:, in_contrast].all(axis=1)]  # (controls, times)
        if len(controls) < LEAST_CONTROLS:
            noise_variance = np.sum(residuals[untreated] ** 2) / residual_df
            return Estimate(0, noise_variance * loadings @ loadings, residual_df)
        fewest_controls = min(fewest_controls, len(controls))
        variances.append((controls @ contrast).var(ddof=1))
        # This unit's residuals (times,). Their variance over the controls' is taken from its untreated times
        # alone, and from its untreated and counted times, each about their own mean.
        own = untreated_cells[unit] + counted_cells[unit]
        ratios_before.append(_noise_ratio(own, controls, [is_untreated[unit]]))
        ratios_throughout.append(_noise_ratio(own, controls, [is_untreated[unit], is_counted[unit]]))
    noise_ratios = [ratios_before, ratios_throughout]
    return _allowing_noisier_treated(from_others, np.array(variances), fewest_controls - 1, noise_ratios)


def _cell_means(sample: Sample, values: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of `values` in each cell of unit and time, and a mask of the cells that have a row.

    Both are (units, times), and an empty cell has the mean 0. Only the rows of the mask `rows` count. It,
    `values`, and the codes of units (`sample.groups`) and of times are all (rows,).
    """
    assert sample.times is not None
    counts, sums = np.zeros((2, sample.groups.max() + 1, sample.times.max() + 1))
    cells = sample.groups[rows], sample.times[rows]
    np.add.at(counts, cells, 1)
    np.add.at(sums, cells, values[rows])
    return sums / np.maximum(counts, 1), counts > 0


def _noise_ratio(own: np.ndarray, controls: np.ndarray, periods: Sequence[np.ndarray]) -> tuple[float, int]:
    """One unit's residual sum of squares over the controls' mean sum, and its degrees of freedom.

    `own` (times,) are the residuals of a treated unit, and `controls` (units, times) those of untreated ones.
    The `periods` are disjoint, non-empty masks (times,), and every unit must have a residual at all their
    times. The squares are about each unit's mean in each period, which costs one degree of freedom. With no
    degree left, or controls that do not vary, it returns (1, 0).
    """
    everyone = np.vstack([own, controls])  # (1 + units, times): row 0 is the treated unit
    squares = np.sum([period.sum() * everyone[:, period].var(axis=1) for period in periods], axis=0)
    df = sum(int(period.sum()) - 1 for period in periods)
    if not df or not squares[1:].any():
        return 1.0, 0
    return float(squares[0] / squares[1:].mean()), df


def _allowing_noisier_treated(
    from_others: float, variances: np.ndarray, df: float, noise_ratios: Sequence[Sequence[tuple[float, int]]]
) -> Estimate:
    """The variance with the wider interval: treated units as noisy as the controls, or as they appear.

    The first is ``from_others + sum(variances)``, with `df`. `variances` (treated units,) are at the
    controls' noise. The second multiplies each by the unit's noise ratio, with Satterthwaite's degrees of
    freedom, at most `df`. Each item of `noise_ratios` has a (ratio, df) per unit, and the item with the
    narrowest interval is used: ratios from before treatment are imprecise, and those from all times are too
    large if the effect grows. The result is an `Estimate` of 0.

    `from_others` is the variance due to the untreated units, and is taken as known. A noise ratio is a
    treated unit's residual variance over the controls'. A ratio with 0 degrees of freedom is given `df`, and
    an item with only such ratios is skipped. An estimate's `margin` is the half-width of its t interval.
    """
    as_controls = Estimate(0, float(from_others + variances.sum()), df)
    from_own_noise = []
    for ratios, dfs in (np.transpose(each) for each in noise_ratios):
        if not dfs.any():
            continue
        parts = np.append(variances * ratios, from_others)
        part_dfs = np.append(np.where(dfs > 0, dfs, df), np.inf)
        from_own_noise.append(
            Estimate(0, float(parts.sum()), min(float(satterthwaite_df(parts, part_dfs)), df))
        )
    margin = attrgetter("margin")
    return max(as_controls, min(from_own_noise, key=margin, default=as_controls), key=margin)
