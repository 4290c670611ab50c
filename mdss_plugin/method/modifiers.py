"""Effect modification: two causes that act through their product, which additive mechanisms cannot see."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import kl_div

from ..answers.effects.design import Design, lines_of
from ..answers.effects.regression import FREE, Regression
from ..answers.effects.sample import Sample
from ..constants import JITTER, MOST_LOGIT_LEVELS, TINY
from ..data.dataset import Dataset
from ..data.samples import sample_of
from ..graphs import Parents, is_acyclic, parents_of, without
from ..regression import solve_normal_equations
from ..scores.costs import edge_cost, least_gain, strengths_of
from ..scores.fits import fit_family
from .directions import Oriented
from .study import Study

#: Products that are screened against every variable. More would cost more than the search.
MOST_PRODUCTS = 5_000
#: Candidates that get a full fit, the clearest first.
MOST_TESTS = 8


class Modifier(NamedTuple):
    """The effect of `cause` on `child` differs with `by`."""

    child: int
    cause: int
    by: int
    strength: float  # the product's partial correlation

    @property
    def variables(self) -> tuple[int, int, int]:
        return self.child, self.cause, self.by


def with_modifiers(graph: Oriented, study: Study) -> tuple[Oriented, list[Modifier]]:
    """Find the products of two variables, at least one discrete, that act on a third, and add their edges.

    Returns the new graph and the products. A product's gain in log likelihood must exceed both the penalty
    for an edge, with a margin of the log number of products, and twice the gain of a partial correlation of
    `min_strength`. Its partial correlation must exceed that of any settled arrow that it reverses, and
    that of any curve from the child to a factor, which could account for the product.

    Candidates are taken best first. One is skipped if its edges would break a constraint or close a
    cycle, or if they reverse an edge of an accepted product. At most `MOST_TESTS` sets of three variables are
    tested, each once: with the first choice of child that is not skipped. A test adjusts for each accepted
    interaction that involves its child, which would otherwise be found again through a proxy, or backwards.
    """
    dataset = sample_of(study.dataset)
    if dataset.size < 3 or not dataset.discrete.any():
        return graph, []
    rows = dataset.rows / dataset.inflation.covariance  # effective rows: over the design effect
    products_tried = dataset.discrete.sum() * (dataset.size - 1)
    cost = edge_cost(rows, dataset.size, study.options, margin=np.log(products_tried))
    needed = max(cost, 2 * least_gain(rows, study.options))
    found: list[Modifier] = []
    tested: set[frozenset[int]] = set()
    for child, first, second in _screened_triples(dataset, graph.dag, cost / rows):
        if len(tested) == MOST_TESTS:
            break
        triple = frozenset((child, first, second))
        joined = None if triple in tested else _with_parents(graph, study, child, (first, second))
        if joined is None or not all(joined.dag[[each.cause, each.by], each.child].all() for each in found):
            continue  # it was tested, or would turn an edge of a clearer product
        tested.add(triple)
        known = [without(each.variables, child) for each in found if child in each.variables]
        gain = _interaction_gain(dataset, child, parents_of(joined.dag, child), (first, second), known)
        strength = float(strengths_of(np.array(gain), rows))
        if gain <= needed or strength <= _strength_of_reversed(graph, joined, study):
            continue
        if all(strength > _curve_strength(graph, study, child, factor) for factor in (first, second)):
            # The one that had no edge is news, so it is named as the cause.
            skeleton = graph.dag | graph.dag.T
            # If both had one, or neither, a discrete factor comes first. The other factor is the modifier.
            cause, by = sorted((first, second), key=lambda v: (skeleton[v, child], not dataset.discrete[v]))
            found.append(Modifier(child, cause, by, strength))
            graph = joined
    return graph, found


def _screened_triples(dataset: Dataset, dag: np.ndarray, least: float) -> list[tuple[int, int, int]]:
    """The triples (child, first, second) whose interaction may gain over `least` nats per row, best first.

    The gain is estimated as ``r^2 / 2``. r is the correlation between the child's residual, from a linear
    regression within domains on its parents in `dag` [parent, child], and a product of two regressors, at
    least one of a discrete variable. Only the first `MOST_PRODUCTS` or so are tried, and no nominal child.
    The ranking is by a triple's highest r^2, doubled for a numeric child, and times 4 if both factors are its
    parents already.
    """
    terms, owners = _centred_regressors(dataset)  # (terms, rows), and the variable of each (terms,)
    residuals = dataset.within(dataset.values)  # (variables, rows), centred within domains
    for child in range(dataset.size):
        given = terms[dag[owners, child]]  # the regressors of the child's parents
        residuals[child] -= solve_normal_equations(given @ given.T, given @ residuals[child]) @ given
    residuals /= np.linalg.norm(residuals, axis=1, keepdims=True) + JITTER
    residuals[[dataset.column(v).kind == "nominal" for v in range(dataset.size)]] = 0

    best: dict[tuple[int, int, int], float] = {}
    discrete_terms = np.flatnonzero(dataset.discrete[owners])
    for term in discrete_terms[: max(MOST_PRODUCTS // len(terms), 1)]:
        products = terms * terms[term]  # (terms, rows)
        products -= products.mean(axis=1, keepdims=True)
        # r^2 (children, terms)
        squares = (residuals @ products.T / (np.linalg.norm(products, axis=1) + JITTER)) ** 2
        for child, other in np.argwhere(squares / 2 > least).tolist():
            first, second = sorted(owners[[term, other]].tolist())
            if len({child, first, second}) == 3:
                clarity = squares[child, other]
                clarity *= 1 if dataset.discrete[child] else 2
                clarity *= 4 if dag[[first, second], child].all() else 1
                best[child, first, second] = max(best.get((child, first, second), 0), clarity)
    return sorted(best, key=lambda triple: -best[triple])


def _centred_regressors(dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """The regressors (terms, rows), centred within domains, and the variable of each one (terms,).

    A nominal variable gives a 0/1 indicator for each of its first `MOST_LOGIT_LEVELS` levels. Any other
    variable gives its own column.
    """
    terms, owners = [], []
    for variable in range(dataset.size):
        column = dataset.column(variable)
        own = dataset.values[[variable]]  # (1, rows)
        if column.kind == "nominal":
            levels = np.arange(min(len(column.levels), MOST_LOGIT_LEVELS))
            # (levels, rows); `unscaled` gives each row's level as a code from 0.
            own = (dataset.unscaled(variable) == levels[:, None]).astype(float)
        terms.append(dataset.within(own))
        owners += [variable] * len(own)
    return np.vstack(terms), np.array(owners)


def _with_parents(graph: Oriented, study: Study, child: int, causes: tuple[int, int]) -> Oriented | None:
    """`graph` with both `causes` as parents of `child`, or None if the constraints or a cycle forbid that.

    A new or reversed arrow has probability 0.5 and the `basis` "", which leaves it open. If the user has
    forbidden its reverse, it has 1 and "knowledge". All matrices have [i, j] for i -> j.
    """
    dag, probability, basis = graph.dag.copy(), graph.probability.copy(), graph.basis.copy()
    allowed = study.constraints.allowed
    for cause in causes:
        if dag[cause, child]:
            continue
        if not allowed[cause, child]:
            return None
        dag[cause, child], dag[child, cause] = True, False
        probability[cause, child] = 0.5 if allowed[child, cause] else 1.0
        probability[child, cause] = 1 - probability[cause, child]
        basis[child, cause] = ""
        basis[cause, child] = "" if allowed[child, cause] else "knowledge"
    if not is_acyclic(dag) or dag[:, child].sum() > study.constraints.max_parents:
        return None
    return replace(graph, dag=dag, probability=probability, basis=basis)


def _strength_of_reversed(graph: Oriented, joined: Oriented, study: Study) -> float:
    """The largest partial correlation among the settled arrows of `graph` that `joined` lacks, or else 0.

    `joined` is `graph` with an interaction's two edges added, which may have reversed some arrows. An arrow
    is settled if its direction is not `open`. Each partial correlation is absolute, and given the child's
    other parents in `graph`.
    """
    strongest = 0.0
    for cause, child in np.argwhere(graph.dag & ~graph.open & ~joined.dag).tolist():
        parents = parents_of(graph.dag, child)
        # `strengths` (parents,) is in the order of `parents`.
        strongest = max(strongest, fit_family(study.model, child, parents).strengths[parents.index(cause)])
    return strongest


def _curve_strength(graph: Oriented, study: Study, cause: int, child: int) -> float:
    """The partial correlation that a curve of `cause` adds to its line, given the `child`'s other parents.

    It is 0 unless `graph` has an edge that may point from `cause` to `child`, and that way its form is
    "additive". For the partial correlations s of the whole curve and r of the line, its square is
    ``(s^2 - r^2) / (1 - r^2)``. The line is left out, as the product's strength leaves out its factors'.
    """
    if not graph.pdag[cause, child]:
        return 0.0
    others = [parent for parent in parents_of(graph.dag, child) if parent != cause]
    parents = tuple(sorted([*others, cause]))
    mechanism = fit_family(study.model, child, parents)
    if mechanism.forms[parents.index(cause)] != "additive":
        return 0.0
    dataset = sample_of(study.dataset)
    terms, owners = _centred_regressors(dataset)  # (terms, rows), and the variable of each (terms,)
    given = terms[np.isin(owners, others)]
    ends = dataset.within(dataset.values[[cause, child]])
    residuals = [end - solve_normal_equations(given @ given.T, given @ end) @ given for end in ends]
    line_squared = np.corrcoef(residuals)[0, 1] ** 2
    curve_squared = mechanism.strengths[parents.index(cause)] ** 2
    return float(np.sqrt(max(curve_squared - line_squared, 0) / (1 - line_squared + TINY)))


def _interaction_gain(
    dataset: Dataset, child: int, parents: Parents, pair: Parents, known: list[Parents]
) -> float:
    """The log likelihood that the product of `pair` adds to a regression of `child`.

    That regression is additive in `parents`, and has each of the `known` pairs with its product.

    The gain is approximated by ``n / 2 log(1 + W / m) - (k - 1) / 2 log n``, for m complete rows, n effective
    rows and k coefficients of the product. W is the lesser of their Wald statistic, with a sandwich variance,
    and their likelihood ratio statistic. The first allows for unequal noise, and the second for a cell of so
    few rows that the product fits them exactly, which leaves the sandwich no variance. The link is the logit
    for a binary child, the log for a count, and else the identity. `pair` must be among `parents`, and the
    child must not be nominal, since its codes would count as numbers.

    The gain is 0 if m < 2, if the child is constant, and if k is 0 or over `MOST_LOGIT_LEVELS`.
    """
    parents = tuple(sorted(set(parents).union(*known)))
    measured = dataset.observed([*parents, child])
    outcome = dataset.counts_of(child) if dataset.counted[child] else dataset.unscaled(child)
    if measured.sum() < 2 or not np.ptp(outcome[measured]):
        return 0.0
    # Power 1 and offset 0: the values are used as they are, with no further transformation.
    columns = {v: replace(dataset.column(v), power=1.0, offset=0.0) for v in parents}
    values = {v: dataset.unscaled(v) for v in parents}
    # The complete rows, grouped by domain and with equal weights.
    sample = Sample(columns, values, dataset.domain_of_row, np.ones(dataset.rows)).take(measured)
    products = _centred_products(sample, pair)  # (rows, k)
    count = products.shape[1]
    if not 0 < count <= MOST_LOGIT_LEVELS:
        return 0.0

    link = {"binary": "logit", "count": "log"}.get(dataset.column(child).kind, "identity")
    # None: no parent is singled out as the cause whose effect is asked for.
    design = Design(sample, None, parents, link, products=False)
    matrix = np.hstack([*(_centred_products(sample, other) for other in known), design.matrix])
    # Each column's penalty group. The products come first, and are `FREE` of shrinkage.
    blocks = np.append(np.full(count + matrix.shape[1] - len(design.blocks), FREE), design.blocks)
    fit = Regression(np.hstack([products, matrix]), blocks, outcome[measured], sample, link)
    smaller = Regression(matrix, blocks[count:], outcome[measured], sample, link)
    statistic = min(_sandwich_wald(fit, sample, count), _likelihood_ratio(smaller, fit))
    rows = len(sample) / dataset.inflation.covariance
    return float(rows / 2 * np.log1p(statistic / len(sample)) - (count - 1) * np.log(rows) / 2)


def _centred_products(sample: Sample, pair: Parents) -> np.ndarray:
    """(rows, k): the products of the centred regressors of `pair`. A nominal variable has several."""
    first, second = lines_of(sample, [pair[0]]), lines_of(sample, [pair[1]])
    products = (first - first.mean(axis=0))[:, :, None] * (second - second.mean(axis=0))[:, None]
    return products.reshape(len(sample), -1)


def _sandwich_wald(fit: Regression, sample: Sample, count: int) -> float:
    """``b' V^-1 b``, for the first `count` coefficients b of a `fit` to `sample`, of sandwich variance V."""
    # A coefficient depends on no domain intercept and on no residual directly, so both weights are 0.
    nothing = np.zeros(sample.groups.max() + 1), np.zeros(len(sample))
    axes = np.eye(count, len(fit.coefficients))  # each picks one coefficient
    # (count, rows): each row's influence on each coefficient. Its Gram matrix is V.
    influence = np.array([fit.statistic(0, axis, *nothing).influence for axis in axes])
    coefficients = fit.coefficients[:count]
    return float(coefficients @ solve_normal_equations(influence @ influence.T, coefficients))


def _likelihood_ratio(smaller: Regression, larger: Regression) -> float:
    """The fall in deviance, at least 0, between two fits of the same equally weighted rows with one link.

    Except under the logit, it is divided by Pearson's estimate of the dispersion of `larger`, with no
    correction for degrees of freedom. The links are canonical, so `slope` is also the variance function.
    """
    fall = max(_deviance(smaller) - _deviance(larger), 0)
    if larger.link == "logit":
        return fall
    dispersion = np.mean((larger.outcome - larger.fitted) ** 2 / larger.slope(larger.fitted))
    return float(fall / (dispersion + TINY))


def _deviance(fit: Regression) -> float:
    """The deviance of equally weighted rows: normal, Poisson or Bernoulli, as the link of `fit` implies."""
    if fit.link == "identity":
        return float(np.sum((fit.outcome - fit.fitted) ** 2))
    divergences = kl_div(fit.outcome, fit.fitted)
    if fit.link == "logit":
        divergences += kl_div(1 - fit.outcome, 1 - fit.fitted)
    return float(2 * divergences.sum())
