"""The fitted model as JSON values. It holds weights and quantiles of the noise, and no row of the data."""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from ..answers.structural.bounds import Bounded
from ..answers.structural.mechanism import FittedMechanism
from ..answers.structural.model import StructuralModel
from ..answers.structural.pooling import Coefficients
from ..answers.structural.variable import Term, Variable, owners_of
from ..data.columns import Column
from ..data.copies import Copy

COLUMN_FIELDS = ("name", "kind", "levels", "power", "offset", "dtype")
#: The fields whose key in a file is not their name.
KEYS = {"has_point_mass": "piled"}


def encode_model(model: StructuralModel) -> dict[str, Any]:
    mechanisms = list(model.mechanisms.values())
    return _plain({**_fields(model), "variables": model.variables, "mechanisms": mechanisms})


def decode_model(stored: dict[str, Any], domains: int) -> StructuralModel:
    """The inverse of `encode_model`. Each array gets the shape that the rest implies, so damage shows now."""
    variables = [_variable(**each) for each in stored["variables"]]
    mechanisms: dict[int, FittedMechanism] = {}
    for each in stored["mechanisms"]:
        if any(variable not in mechanisms for variable, *_ in each["terms"]):
            raise ValueError("the mechanisms are not in causal order")
        mechanisms[each["child"]] = _mechanism(each, variables, domains)
    traits = [(_column(*column), _array(values, domains)) for column, values in stored["traits"]]
    copies = {
        name: Copy(tuple(sources), tuple(_array(weights, len(sources)).tolist()), float(intercept))
        for name, (sources, weights, intercept) in stored.get("copies", {}).items()  # from format 4
    }
    return StructuralModel(
        variables,
        mechanisms,
        _array(stored["shares"], domains),
        _array(stored["rows"], domains),
        traits,
        copies,
    )


def _mechanism(stored: dict[str, Any], variables: list[Variable], domains: int) -> FittedMechanism:
    terms = tuple(Term(*term) for term in stored["terms"])
    scores = variables[stored["child"]].scores
    levels, outputs = (1, 1) if scores is None else scores.shape
    products = tuple((first, second) for first, second in stored.get("products", ()))  # from format 4
    size = outputs * len(owners_of(variables, terms, products))
    varying = len(stored["mean_departure"][0]) if stored["mean_departure"] else 0
    return FittedMechanism(
        variables=variables,
        child=stored["child"],
        terms=terms,
        products=products,
        bounded=_bounded(*stored["bounded"]) if stored.get("bounded") else None,
        pooled=_estimate(stored["pooled"], size),
        loadings=_array(stored["loadings"], size, varying),
        mean_departure=_estimate(stored["mean_departure"], varying) if varying else None,
        departures={int(domain): _estimate(own, varying) for domain, own in stored["departures"].items()},
        absent=_array(stored["absent"], domains, len(terms)) > 0,
        intercepts=_array(stored["intercepts"], 2, domains, levels),
        sds=_array(stored["sds"], 2, domains),
        quantiles=_array(stored["quantiles"], len(stored["quantiles"]) or 1),
        centres=_array(stored["centres"], domains, size // outputs),
        errors=_array(stored["errors"], domains, levels),
        rows=_array(stored["rows"], domains),
        observed=_array(stored["observed"], domains),
        for_mean=stored["for_mean"] and _mechanism(stored["for_mean"], variables, domains),
    )


def _fields(value: Any) -> dict[str, Any]:
    """A dataclass's fields by their keys, but for the model's variables, which are written only once."""
    names = [field.name for field in fields(value) if field.name != "variables"]
    return {KEYS.get(name, name): getattr(value, name) for name in names}


def _plain(value: Any) -> Any:
    if isinstance(value, Column):
        return [_plain(getattr(value, name)) for name in COLUMN_FIELDS]
    if is_dataclass(value):
        return _plain(_fields(value))
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _array(stored: Any, *shape: int) -> np.ndarray:
    array = np.array(stored, float).reshape(shape)
    if not np.isfinite(array).all():
        raise ValueError("the model has a number that is not finite")
    return array


def _estimate(stored: list, size: int) -> Coefficients:
    values, covariance, df = stored
    return Coefficients(_array(values, size), _array(covariance, size, size), _array(df, size))


def _bounded(centres: list, quantiles: list, bounds: list) -> Bounded:
    low, high = (None if bound is None else float(bound) for bound in bounds)
    return Bounded(_array(centres, -1), _array(quantiles, len(centres), -1), (low, high))


def _variable(
    column: list, span: list, knots: list | None, heights: list | None, piled: bool = False, **rest: Any
) -> Variable:
    if knots:
        rest |= {"knots": _array(knots, -1), "heights": _array(heights, len(knots), -1)}
    return Variable(_column(*column), span=tuple(span), has_point_mass=piled, **rest)


def _column(name: str, kind: str, levels: list[str], power: float, offset: float, dtype: str) -> Column:
    return Column(name, kind, tuple(levels), power, offset, dtype=dtype)
