"""Run ruff on the code cells of the chapters and exercises.

``python -m tools.lint_cells`` checks them, and ``--fix`` reformats them in place.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_notebook

from tools import exercises
from tools.pages import CODE_CELL, ROOT, notebook_pages

_PARTS = re.compile(r"(```[^\n]*\n(?:---\n.*?\n---\n|:tags:[^\n]*\n\n?)?)(.*)\n```\n", re.DOTALL)
# A chapter's code has to fit the page. Ruff's defaults suit teaching code, except that an
# exercise defines each function several times and imports what only the student will use.
_CHAPTER = (88, ["--extend-select=I"])
_EXERCISE = (110, ["--extend-select=I", "--ignore=F401,F811"])


def lint(page: Path, width: int, rules: list[str], fix: bool) -> bool:
    """Return whether the page's code is clean and formatted."""
    text = page.read_text("utf-8")
    cells = [_PARTS.findall(cell)[0] for cell in CODE_CELL.findall(text)]
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, f"{page.stem}.ipynb")
        nbformat.write(new_notebook(cells=[new_code_cell(code) for _, code in cells]), copy)
        ruff = [sys.executable, "-m", "ruff", "--isolated", "--quiet"]
        options = [f"--line-length={width}", str(copy)]
        subprocess.run([*ruff, "format", *options], check=True)
        check = [*ruff, "check", "--select=E4,E7,E9,F", *rules, *options]
        clean = subprocess.run(check, cwd=ROOT).returncode == 0
        formatted = nbformat.read(copy, 4).cells
    new = (f"{head}{cell.source}\n```\n" for (head, _), cell in zip(cells, formatted, strict=True))
    rewritten = CODE_CELL.sub(lambda _: next(new), text)
    if fix:
        page.write_text(rewritten, "utf-8")
    elif rewritten != text:
        print(f"{page.name} needs formatting: python -m tools.lint_cells --fix")
        return False
    return clean


if __name__ == "__main__":
    fix = "--fix" in sys.argv
    results = [lint(page, *_CHAPTER, fix) for page in notebook_pages()]
    results += [lint(source, *_EXERCISE, fix) for source in exercises.sources()]
    sys.exit(not all(results))
