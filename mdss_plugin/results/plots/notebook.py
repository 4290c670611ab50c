"""How a result looks in a notebook."""

from base64 import b64encode
from html import escape

from ..result import Result
from .style import png


def as_html(result: Result) -> str:
    picture = b64encode(png(result.plot())).decode()
    # The classes keep Jupyter's MathJax away from names with dollar signs.
    return (
        f'<div><img alt="The causal graph" style="max-width:100%" src="data:image/png;base64,{picture}">'
        f'<pre class="tex2jax_ignore mathjax_ignore">{escape(str(result))}</pre></div>'
    )
