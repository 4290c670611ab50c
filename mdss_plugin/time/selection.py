"""Which columns of the context each family takes as further parents, by least squares within domains."""

from functools import cached_property

import numpy as np

from ..bases import rank_polynomials
from ..constants import CURVE_COST, JITTER, SCREENING_SHARE
from ..data.columns import Context
from ..data.dataset import Dataset
from ..graphs import Family, Parents
from ..groups import centred
from ..options import Options
from ..scores.costs import least_gain
from .constants import MOST_INDICATORS
from .rules import Rule, lagged_rules
from .stepwise import backward_elimination, centring_cost, forward_selection, past_term_cost

#: Past so many columns, the context is chosen by linear terms alone. With nonlinear ones it takes 150 MB.
MOST_NONLINEAR_COLUMNS = 1_500
#: Rows for each candidate term at the start of backward elimination, so that its first tests have some power.
ROWS_PER_CANDIDATE = 3

ENTRIES_PER_BATCH = 200_000
PADDING = -1


class Selection:
    """`dataset` has the present variables first, and then the context.

    The regressions are on features: first its columns, then their `_nonlinear_features`. A column is chosen
    if one of its features is.
    """

    def __init__(self, dataset: Dataset, options: Options) -> None:
        self.dataset = dataset
        #: The number of present variables.
        self.size = int((~dataset.is_context).sum())
        self._variable_at = {column: variable for variable, column in enumerate(dataset.columns.tolist())}
        self.context: dict[int, Context] = {
            v: column for v in range(dataset.size) if isinstance(column := dataset.column(v), Context)
        }
        #: The present variable of which a column of the context is the past or the time's mean.
        self.sources = {v: self._variable_at.get(column.source) for v, column in self.context.items()}
        self._shared = {self.sources[v]: v for v, column in self.context.items() if column.role == "shared"}
        #: (columns,): the context that the data choose. The time's means always come with their variable.
        self.optional = dataset.is_context.copy()
        self.optional[list(self._shared.values())] = False
        rules = lagged_rules(options.knowledge, dataset.names)
        #: [column, child]: what the knowledge says of lagged causes.
        self.required = self._marked(rules.required)
        self._forbidden = self._marked(rules.forbidden)

        #: The effective number of rows, to which `gram` is scaled.
        self.rows = dataset.rows / dataset.inflation.covariance
        features, self._column_of = _features(dataset)
        self.gram = features @ features.T * (self.rows / dataset.rows)
        #: In nats, of a linear term of the context.
        self.term_cost = options.penalty * past_term_cost(self.rows, 0, dataset.size)
        self.term_cost += centring_cost(dataset.rows, len(dataset.counts))
        # As in the score, a nonlinear term must explain enough to matter.
        self._nonlinear_cost = options.penalty * max(CURVE_COST, least_gain(self.rows, options))

    def _marked(self, rules: set[Rule]) -> np.ndarray:
        """A mask (all columns, same-time variables), true at [lagged cause, effect] for each of `rules`.

        A rule is (cause, lag, effect), with both variables as positions in the user's table. It is skipped if
        the data set has no column for that lag, or lacks the effect. `context` has the added columns by
        position; one with the role "past" is the user's column `source` at `lag`. `_variable_at` maps the
        user's positions to the data set's.
        """
        lags = {(each.source, each.lag): v for v, each in self.context.items() if each.role == "past"}
        marks = np.zeros((self.dataset.size, self.size), bool)
        for cause, lag, effect in rules:
            if (cause, lag) in lags and effect in self._variable_at:
                marks[lags[cause, lag], self._variable_at[effect]] = True
        return marks

    def past_of(self, variable: int) -> list[int]:
        """The columns that are lags of a present variable."""
        return [v for v, source in self.sources.items() if source == variable and self.optional[v]]

    def choose(self, families: list[Family]) -> list[Parents]:
        """For each (child, parents), the columns of lags, trends and cycles that backward elimination keeps.

        Those are the columns from `size` on, after the same-time variables; a panel's means by time are
        among them. A column is kept if it, or a nonlinear function of it, is. `_column_of` maps each
        regressor to its column. The regressions run widest first, in batches of about `ENTRIES_PER_BATCH`
        Gram matrix entries.
        """
        terms = [self._candidates(*family) for family in families]  # the regressors to start from
        waiting = sorted(range(len(families)), key=lambda index: -len(terms[index]))
        chosen: list[Parents] = [()] * len(families)
        while waiting:
            width = len(terms[waiting[0]]) + 1
            count = max(ENTRIES_PER_BATCH // width**2, 1)
            batch = waiting[:count]
            waiting = waiting[count:]
            features = np.full((len(batch), width), PADDING)  # each row: regressors, padding, then the child
            for row, index in zip(features, batch, strict=True):
                row[: len(terms[index])] = terms[index]
                row[-1] = families[index][0]
            for index, columns, kept in zip(
                batch, self._column_of[features], self._kept_by_elimination(features), strict=True
            ):
                chosen[index] = tuple(sorted(set(columns[kept & (columns >= self.size)].tolist())))
        return chosen

    def _candidates(self, child: int, parents: Parents) -> list[int]:
        """The regressors, as positions in `gram`, from which backward elimination for `child` starts.

        They are the parents, the means by time of the child and the parents, and the required lags. Then come
        the `_predictors` of all those variables and the parents' nonlinear terms, unless forbidden, up to one
        regressor per `ROWS_PER_CANDIDATE` rows.
        """
        members = (child, *parents)
        required, excluded = self._rules[child]
        pool = [feature for member in members for feature in self._predictors[member]]
        pool += [feature for parent in parents for feature in self._nonlinear[parent]]
        pool = [feature for feature in dict.fromkeys(pool) if feature not in excluded]
        room = max(int(self.rows) // ROWS_PER_CANDIDATE - len(parents), 1)
        return [*parents, *self._time_means(members), *required, *pool[:room]]

    def _time_means(self, members: Parents) -> list[int]:
        """These variables' means by time. With them, their regression has an intercept for every time."""
        return [self._shared[member] for member in members if member in self._shared]

    @cached_property
    def _rules(self) -> list[tuple[list[int], set[int]]]:
        """For each child: the lags that prior knowledge requires, and all regressors it requires or forbids.

        Both are positions in `gram`, whose first regressors are the columns themselves. `required` and
        `_forbidden` are masks (columns, children). `_column_of` maps each regressor to its column, so the
        nonlinear functions of a forbidden lag are forbidden too.
        """
        rules = []
        for child in range(self.size):
            required = np.flatnonzero(self.required[:, child]).tolist()
            forbidden = np.flatnonzero(self._forbidden[self._column_of, child]).tolist()
            rules.append((required, {*required, *forbidden}))
        return rules

    @cached_property
    def _predictors(self) -> list[list[int]]:
        """For each variable: the lags, trends and cycles of a lenient forward selection, and its own lags."""
        candidates = self.optional[self._column_of]
        cost = SCREENING_SHARE * self.term_cost
        return [
            forward_selection(self.gram, v, candidates, self.rows, cost, self._time_means((v,)))
            + self.past_of(v)
            for v in range(self.size)
        ]

    @cached_property
    def _nonlinear(self) -> list[list[int]]:
        """For each same-time variable: the positions in `gram` of nonlinear functions of it and of its lag 1.

        `gram` has the data set's columns first, and then their nonlinear functions. `_column_of` maps each to
        its column. Lag 1 is included since a child with autocorrelated noise depends on a parent's last value
        through the same curve.
        """
        is_nonlinear = np.arange(len(self.gram)) >= self.dataset.size
        features = []
        for variable in range(self.size):
            first_lag = [v for v in self.past_of(variable) if self.context[v].lag == 1]  # one column, or none
            own = np.isin(self._column_of, [variable, *first_lag])
            features.append(np.flatnonzero(own & is_nonlinear).tolist())
        return features

    def _kept_by_elimination(self, features: np.ndarray) -> np.ndarray:
        """A mask (regressions, q) of the entries of `features` that backward elimination keeps.

        Each row of `features` has one regression's regressors, then `PADDING`, then the child, which is
        always kept. They are positions in `gram`, the cross-products within domains of the data set's columns
        and then of their nonlinear functions. Only those functions may go, and lags, trends and cycles
        (`optional`, by column) that are not `required` (columns, children). To stay, each must gain
        `term_cost` nats, and a nonlinear one `_nonlinear_cost` more.
        """
        used = features != PADDING
        grams = self.gram[features[:, :, None], features[:, None]] * (used[:, :, None] & used[:, None])
        diagonal = np.arange(features.shape[1])
        # A tiny ridge, and 1 for padding, so that each matrix can be inverted.
        grams[:, diagonal, diagonal] += np.where(used, JITTER * self.rows, 1)
        columns = self._column_of[features]  # the column that each regressor is a function of
        children = features[:, -1:]
        nonlinear = features >= self.dataset.size
        droppable = used & (nonlinear | (self.optional[columns] & ~self.required[columns, children]))
        costs = self.term_cost + np.where(nonlinear, self._nonlinear_cost, 0)
        # Effective rows, less an intercept per domain and the terms. The child is counted too, which errs by
        # 1 on the safe side.
        df = self.rows - len(self.dataset.counts) - used.sum(axis=1)
        return used & ~backward_elimination(grams, droppable, costs, df)

    def regression(self, child: int, terms: Parents) -> tuple[np.ndarray, np.ndarray]:
        """Regress column `child` on the columns `terms`, with an intercept per domain and a tiny ridge.

        Returns the standardised coefficients (terms,) and their covariance ``s^2 (X'X)^-1``. `gram` has the
        columns' cross-products, centred within domains and scaled to the effective number of rows, `rows`.
        s^2 is the residual sum of squares, at least the ridge, over `rows` less the numbers of domains and
        terms, at least 1.
        """
        columns = list(terms)
        ridge = JITTER * self.rows
        inverse = np.linalg.inv(self.gram[np.ix_(columns, columns)] + ridge * np.eye(len(columns)))
        products = self.gram[columns, child]
        weights = inverse @ products
        squares = max(self.gram[child, child] - weights @ products, ridge)
        df = max(self.rows - len(self.dataset.counts) - len(columns), 1)
        return weights, inverse * squares / df

    @cached_property
    def innovations(self) -> np.ndarray:
        """(variables, rows): each one's residual on the lags, trends and cycles chosen without parents."""
        values = self.dataset.values[: self.size].copy()
        for child, terms in enumerate(self.choose([(child, ()) for child in range(self.size)])):
            weights, _ = self.regression(child, terms)
            values[child] -= weights @ self.dataset.values[list(terms)]
        return values

    def persistence_cost(self, cause: int, child: int) -> float:
        """A further cost, in nats, of a link between two slow variables.

        Between random walks, chance gains about twice as much as usual (Dickey-Fuller against chi-squared).
        So it is `term_cost` times, for each of the two, the share of variance that its past explains.
        """
        return float(self.term_cost * self._persistence[cause] * self._persistence[child])

    @cached_property
    def _persistence(self) -> np.ndarray:
        """(variables,): the share of the variance within domains, 1, that lags, trends and cycles explain."""
        return np.maximum(1 - centred(self.innovations, self.dataset.domain_of_row).var(axis=1), 0)


def _features(dataset: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """All candidate regressors (regressors, rows), centred within domains, and the column that each is from.

    First come the columns themselves, `dataset.values` (columns, rows), and then each one's nonlinear
    functions. Those are left out if there are over `MOST_NONLINEAR_COLUMNS` columns.
    """
    features = [dataset.values]
    columns = list(range(dataset.size))
    if dataset.size <= MOST_NONLINEAR_COLUMNS:
        for column, values in enumerate(dataset.values):
            nonlinear = _nonlinear_features(values, dataset.column(column).kind == "nominal")
            features.append(nonlinear)
            columns += [column] * len(nonlinear)
    return dataset.within(np.vstack(features)), np.array(columns)


def _nonlinear_features(values: np.ndarray, nominal: bool) -> np.ndarray:
    """Nonlinear functions (functions, rows) of `values` (rows,), uncorrelated with it and with each other.

    They have mean 0 and variance 1. They are a quadratic and a cubic in the ranks or, for a nominal column,
    indicators of its `MOST_INDICATORS` commonest levels. A QR factorisation makes each orthogonal to a
    constant, `values` and the earlier ones. A column of k distinct values has at most ``max(k - 2, 0)``.
    """
    distinct, counts = np.unique(values, return_counts=True)
    if nominal:
        commonest = distinct[np.argsort(-counts, kind="stable")[:MOST_INDICATORS]]
        functions = values == commonest[:, None]
    else:
        functions = rank_polynomials(values)[1:]  # degrees 2 and 3
    # With k distinct values, there are only k independent rows.
    design = np.vstack([np.ones(len(values)), values, functions])[: max(len(distinct), 2)]
    orthonormal, _ = np.linalg.qr(design.T)
    return orthonormal[:, 2:].T * np.sqrt(len(values))  # without the constant and the linear term
