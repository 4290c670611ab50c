"""The saved form of an equation."""

from typing import Any

import numpy as np

from .equation import Equation, Input, Slopes


def encode_equation(equation: Equation) -> dict[str, Any]:
    """Each array has one entry for all domains, and then one for each that is listed. NaN becomes null."""
    parts = zip(Slopes._fields, zip(equation.overall, *equation.by_domain.values(), strict=True), strict=True)
    return {
        "child": equation.child,
        "inputs": equation.inputs,
        "bends": equation.bends,
        "domains": list(equation.by_domain),
        **{
            name: np.where(np.isfinite(arrays), np.array(arrays, object), np.array(None)).tolist()
            for name, arrays in parts
        },
    }


def decode_equation(stored: dict[str, Any]) -> Equation:
    inputs, count, outputs = len(stored["inputs"]), 1 + len(stored["domains"]), len(stored["response"][0])
    shapes = (inputs, outputs), (inputs * outputs,) * 2, (inputs, outputs), (outputs, outputs)
    arrays = [
        np.array(stored[name], float).reshape(count, *shape)
        for name, shape in zip(Slopes._fields, shapes, strict=True)
    ]
    overall, *own = map(Slopes, *arrays)
    by_domain = dict(zip(stored["domains"], own, strict=True))
    return Equation(
        stored["child"], tuple(Input(*each) for each in stored["inputs"]), overall, by_domain, stored["bends"]
    )
