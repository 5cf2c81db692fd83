"""Read the book's pages."""

import re
from pathlib import Path

from sphinx_external_toc.parsing import parse_toc_yaml

ROOT = Path(__file__).resolve().parent.parent

CODE_CELL = re.compile(r"^(```\{code-cell\}.*?^```\n)", re.DOTALL | re.MULTILINE)
_EVAL = re.compile(r"\{eval\}`([^`]+)`")


def notebook_pages() -> list[Path]:
    """List the pages that have code to run, in the order of the table of contents."""
    pages = [ROOT / f"{name}.md" for name in parse_toc_yaml(ROOT / "_toc.yml")]
    return [page for page in pages if CODE_CELL.search(page.read_text("utf-8"))]


def glue_expressions(text: str) -> str:
    """Rewrite each ``{eval}`` role as a glued value, computed after the cell above it.

    Jupyter evaluates these roles itself, but Jupyter Book cannot when it uses a cache.
    """
    pieces = CODE_CELL.split(text)  # prose, cell, prose, cell, ..., prose
    for i in range(2, len(pieces), 2):
        calls = []
        for j, expression in enumerate(dict.fromkeys(_EVAL.findall(pieces[i]))):
            key = f"quoted_{i}_{j}"
            pieces[i] = pieces[i].replace(f"{{eval}}`{expression}`", f"{{glue:text}}`{key}`")
            calls.append(f"_glue('{key}', str({expression}).replace('-', '−'), display=False)\n")
        if calls:
            header = "```{code-cell} ipython3\n:tags: [remove-cell]\n"
            code = "from myst_nb import glue as _glue\n" + "".join(calls)
            pieces[i] = f"\n{header}{code}```\n{pieces[i]}"
    return "".join(pieces)
