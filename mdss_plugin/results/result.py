"""What a search returns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from .. import plugins
from ..answers.attribution import Attribution, attribution_in
from ..answers.effect import Effect
from ..answers.effect_answer import effect_in
from ..answers.intervention import simulated_rows
from ..answers.questions import questions_in
from ..answers.subgroups import Subgroups
from ..answers.suspects import Suspects, suspects_in, to_save
from ..errors import InputError, refuse_unknown
from ..graphs import extendable
from ..summaries import summary as moments
from . import exports, storage, summary
from .record import Record
from .reloading import with_data
from .view import two_headed
from .writing import write_whole


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Result(Record):
    """The causal graph and its changing mechanisms. Every matrix has ``[i, j] = 1`` for ``i -> j``.

    Attributes
    ----------
    names : list of str
    dag : int array of shape (variables, variables)
        The best graph, always acyclic.
    pdag : int array of shape (variables, variables)
        The same, with both entries set where the data do not settle the direction.
    changing : list of str
        The variables whose mechanism differs between domains.
    edges : DataFrame
        One row per edge of `dag`: cause, effect, strength, direction_probability, form, settled, basis
        (what settled it), and the signed weight with its 95% interval, weight_lower and weight_upper.
        After a bootstrap, also edge_frequency and direction_frequency.
    weights : DataFrame
        Every weight, with each contrast of a nominal variable and the lagged causes: cause, effect, lag,
        weight, lower, upper and unit. An edge's first row is the one in `edges`.
    changes : DataFrame indexed by variable
        Whether the mean, noise and weights change, and the evidence in log odds. After a bootstrap,
        also frequency.
    estimates : DataFrame
        Each changing parameter per domain: variable, parameter, domain, estimate, lower, upper.
    shifts : DataFrame
        One row per mechanism that departs in a domain, largest first: domain, variable, kind, size (what
        its causes leave unexplained, in the baseline's standard deviations), and evidence in log odds.
    absent_edges : DataFrame
        The edges of `dag` that a domain lacks: domain, cause, effect.
    columns : DataFrame
        How each column was taken: variable, kind, searched_as (its name, or a formula such as "log(x)"),
        levels (of a discrete column, or of a few whole numbers) and filled (the number of imputed cells).
    lagged : DataFrame
        The causes up to `lags` steps back, a variable's own past among them: cause, effect, lag, strength
        and weight. After a bootstrap, also edge_frequency.
    periods : DataFrame
        With `time`, the stretch that each domain covers: domain, unit (the user's label), start and end.
        `shifts` and `estimates` then have start and end too.
    curves : DataFrame
        The points that `plot_mechanism` draws: variable, level, parent, domain, x and y.
    bootstrap : DataFrame or None
        The two frequencies for every ordered pair that any resample joined.
    domains : dict
        The rows used of each domain, by its label as text.
    dropped_rows : int
    objections : DataFrame
        After `fit`, where the data disagree with the graph: first, second, kind, strength and evidence.
    confounded : DataFrame
        With `hidden`, the pairs that share a cause that was not measured: first, second, strength,
        probability.
    factors : DataFrame
        With `hidden`, the causes behind many variables: factor, variable, and loading (in standard
        deviations).
    model_fits : bool or None
        Whether the model passed its goodness-of-fit check, so that nonlinearity and the shape of the
        residuals could settle arrows. None where no check was made.
    notes : list of str
        The warnings about the data, and about how far the graph can be trusted.
    options, versions : dict
        What the result was made with.

    Examples
    --------
    >>> toy = mdss.simulate.toy()
    >>> result = mdss.discover(toy.data, toy.domains)
    >>> list(result.to_networkx().edges)
    [('V1', 'V2'), ('V2', 'V3'), ('V3', 'V4')]
    >>> round(result.effect("V1", "V4").estimate)
    1
    >>> result.plot().savefig("graph.png")
    """

    def __repr__(self) -> str:
        return summary.as_text(self)

    def _repr_html_(self) -> str:
        from .report import as_notebook_cell

        return as_notebook_cell(self)

    def graph_in(self, domain: Any) -> np.ndarray:
        """`dag`, less the edges that are cut or absent in the domain with this label."""
        refuse_unknown([str(domain)], list(self.domains), "graph_in", "domains")
        graph = self.dag.copy()
        for edge in self.absent_edges[self.absent_edges["domain"] == str(domain)].itertuples():
            graph[self.names.index(edge.cause), self.names.index(edge.effect)] = 0
        return graph

    def effect(
        self,
        cause: Any,
        outcome: Any,
        domain: Any = None,
        *,
        values: Any = None,
        lag: int = 0,
        through: Any = None,
        holding: Any = None,
        instrument: Any = None,
        level: Any = None,
    ) -> Effect:
        """The effect of `cause` on `outcome`, as a mean over the rows: of all domains, or of one `domain`.

        It is estimated from the rows. The graph and the knowledge only choose what to adjust for.

        Parameters
        ----------
        values : two numbers or levels of the cause, optional
            The effect is the outcome's mean under the second less that under the first; for a binary outcome,
            a difference of probabilities. Without them it is per unit or level of the cause, and in log odds
            for a discrete outcome.
        lag : int
            The cause is changed for one step of a series, and the outcome is read so many steps later.
        through, holding : names of mediators, optional
            Only the part that passes through these, or the direct effect with these kept as they are.
        instrument : a name or several, optional
            What moves the cause, and reaches the outcome only through it. A hidden cause then does no harm.
        level : a level of the outcome, optional
            The effect is on its probability. A nominal outcome needs it.

        Raises
        ------
        InputError
            If the effect cannot be estimated. The message gives the reason.
        """
        asked = {"through": through, "holding": holding, "instrument": instrument, "level": level}
        label = None if domain is None else str(domain)
        return effect_in(self, str(cause), str(outcome), label, values=values, lag=lag, **asked)

    def intervene(
        self, do: Mapping[Any, Any], domain: Any = None, *, rows: Any = 1000, seed: int = 0
    ) -> pd.DataFrame:
        """Simulate `rows` in which the variables of `do` are set: in one `domain`, or in all by their shares.

        They have the data's own units, levels and dtypes. With an empty `do` they are the domain as it is.
        In a series the values are held until its steady state. The same `seed` gives the same noise, so two
        calls can be compared row by row.

        A value may be a function of the present one, such as ``lambda price: 1.1 * price``. With a table as
        `rows`, it returns their counterfactuals: each row keeps its own noise.

        Warns
        -----
        DataWarning
            Where a value lies far outside the data, or open edges change the answer.
        """
        return simulated_rows(self, do, domain, rows, seed)

    def suspects(self, domain: Any, reference: Any = None) -> Suspects:
        """Rank the variables by how likely each is the root cause of what differs in `domain`.

        By default the reference is that of `discover`, the period before, or the other of two domains.

        Returns
        -------
        DataFrame
            variable; how far it `moved`, in the reference's standard deviations; how much of that its causes
            leave `unexplained`; and the cause that explains the rest, `explained_by`, or "".
        """
        return suspects_in(self, domain, reference)

    def plot_suspects(self, domain: Any, reference: Any = None) -> Any:
        """Draw `suspects` as bars. `domain` may be the table that it returned. Returns the figure."""
        from ..plots.suspects import draw_suspects

        table = domain if isinstance(domain, Suspects) else self.suspects(domain, reference)
        return draw_suspects(table)

    def attribute(self, outcome: Any, domain: Any, reference: Any = None) -> Attribution:
        """Split the outcome's mean in `domain`, less that in `reference`, among the variables that changed.

        By default the reference is that of `discover`, the period before, or the other of two domains.

        Returns
        -------
        DataFrame
            variable, contribution, lower and upper, largest first, by Shapley's rule and with 95% intervals.
            Where open edges matter, also least and greatest. Its `attrs` have the `observed` difference, the
            part that is `explained` and `unexplained`, and `notes`. Printing shows them.
        """
        return attribution_in(self, str(outcome), domain, reference)

    @property
    def questions(self) -> pd.DataFrame:
        """The edges of unknown direction, ranked by how many other directions each would settle if known."""
        return questions_in(self)

    def plot_attribution(self, outcome: Any, domain: Any = None, reference: Any = None) -> Any:
        """Draw `attribute` as a waterfall. `outcome` may be the table that it gave. Returns the figure."""
        from ..plots.attribution import draw_attribution

        table = outcome if isinstance(outcome, Attribution) else self.attribute(outcome, domain, reference)
        return draw_attribution(table)

    def plot(self, ax: Any = None, around: Any = None) -> Any:
        """Draw the graph in causal order, on `ax` or on a new figure of fitting size. Returns the figure.

        With `around`, a variable's name or a list of them, only the edges at those variables are drawn.
        """
        from ..plots.graph import draw_graph

        return draw_graph(self, ax, around)

    def plot_shifts(self) -> Any:
        """Draw `shifts` as a map of domains by variables. Returns the figure."""
        from ..plots.shifts import draw_shifts

        return draw_shifts(self)

    def plot_mechanism(self, variable: Any) -> Any:
        """Draw a variable against each parent, with one fitted curve per domain. Returns the figure."""
        from ..plots.mechanism import draw_mechanism

        return draw_mechanism(self, str(variable))

    def plot_changes(self, variables: list[str] | None = None) -> Any:
        """Draw the changing parameters by domain, with 95% intervals. Returns the figure."""
        from ..plots.changes import draw_changes

        return draw_changes(self, variables)

    def to_networkx(self, domain: str | None = None) -> Any:
        """`dag` as a named ``DiGraph``. Nodes have `changing`; edges have `settled` and `edges`' columns.

        With `domain`, a node of that name points at what changes. DoWhy needs it, to adjust for the domain.
        The weight is called `signed_weight`, since networkx would take `weight` for a length.
        A lagged cause is a node of its own, such as "x:2" for x two steps back, so the graph stays acyclic.
        So is a hidden cause, with ``observed="no"``.
        """
        return exports.digraph(self, domain)

    def to_causallearn(self) -> Any:
        """`pdag` as causal-learn's ``GeneralGraph``, which its ``pdag2dag`` can always extend.

        Where every way to direct the open edges makes a collider, it has that collider of `dag`.
        A pair in `confounded` gets an edge with two arrowheads, which ``pdag2dag`` does not know.
        """
        pdag = extendable(self.pdag > 0, self.dag > 0)
        general_graph = plugins.load("exports", "causal-learn", "export")
        return general_graph(pdag, self.names, two_headed(self, len(pdag)))

    def to_dot(self, path: str | PathLike[str] | None = None, domain: str | None = None) -> str:
        """Return the graph in Graphviz's DOT language, and write it to `path` if one is given."""
        return _written(exports.dot(self, domain), path)

    def to_graphml(self, path: str | PathLike[str] | None = None, domain: str | None = None) -> str:
        """Return `to_networkx(domain)` as GraphML, and write it to `path` if one is given."""
        return _written(exports.graphml(self, domain), path)

    def to_html(self, path: str | PathLike[str] | None = None, effects: Iterable[Any] = ()) -> str:
        """Return a report as one page that needs no network, and write it to `path` if one is given.

        It lists the `effects`, each a pair (cause, outcome), an `Effect`, or what `Effect.by` returned.
        """
        from .report import as_page

        answers = []
        for each in effects:
            if isinstance(each, list | tuple) and len(each) == 2:
                each = self.effect(*each)
            if not isinstance(each, Effect | Subgroups):
                raise InputError(
                    f"effects must hold (cause, outcome) pairs, or what effect() returned, not {each!r}."
                )
            answers.append(each)
        return _written(as_page(self, answers), path)

    def to_tetrad(self, path: str | PathLike[str] | None = None) -> str:
        """Return `pdag` in Tetrad's text form, and write it to `path` if one is given."""
        return _written(exports.tetrad(self), path)

    def save(self, path: str | PathLike[str]) -> None:
        """Write all but the rows as JSON, for `mdss_plugin.load`. A failed write leaves an old file whole."""
        source = self.source
        if self.rows is not None:
            source = source | {"fingerprint": self.rows.fingerprint, "suspects": to_save(self)}
        _written(storage.encode(vars(self) | {"source": source}), path)


def load(path: str | PathLike[str], data: Any = None, domains: Any = None) -> Any:
    """Read a file that `Result.save` or `Summary.save` wrote.

    Parameters
    ----------
    data : optional
        The table from which the result was made, so that effects are estimated from its rows again. Or its
        summaries. Others are an error. Times, weights and clusters must be columns of it.
    domains : optional
        The labels, as in `discover`. They are needed only if no column of `data` holds them.

    Examples
    --------
    >>> toy = mdss.simulate.toy()
    >>> result = mdss.discover(toy.data, toy.domains)
    >>> result.save("result.json")
    >>> mdss.load("result.json").names
    ['V1', 'V2', 'V3', 'V4']
    """
    decoders = {
        storage.FORMAT: (storage.VERSION, lambda document: Result(**storage.decode(document))),
        moments.FORMAT: (moments.VERSION, moments.decode),
    }
    loaded = storage.read(path, decoders)
    if data is None:
        return loaded
    if not isinstance(loaded, Result):
        raise InputError(f"{path} is a summary, which takes no rows. Call load without data=.")
    return with_data(loaded, data, domains)


def _written(text: str, path: str | PathLike[str] | None) -> str:
    if path is not None:
        write_whole(path, text.encode())
    return text
