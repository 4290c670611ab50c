"""How a result looks in a notebook."""

from html import escape

from ..result import Result
from .style import data_address


def as_html(result: Result) -> str:
    # The classes keep Jupyter's MathJax away from names with dollar signs.
    return (
        f'<div><img alt="The causal graph" style="max-width:100%" src="{data_address(result.plot())}">'
        f'<pre class="tex2jax_ignore mathjax_ignore">{escape(str(result))}</pre></div>'
    )
