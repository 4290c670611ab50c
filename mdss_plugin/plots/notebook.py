"""How a result looks in a notebook."""

from html import escape

from ..results.record import Record
from .graph import draw_graph
from .style import data_address


def as_html(result: Record) -> str:
    picture = data_address(draw_graph(result, None, None))
    # The classes keep Jupyter's MathJax away from names with dollar signs.
    return (
        f'<div><img alt="The causal graph" style="max-width:100%" src="{picture}">'
        f'<pre class="tex2jax_ignore mathjax_ignore">{escape(str(result))}</pre></div>'
    )
