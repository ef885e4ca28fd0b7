"""Putting tables and figures into a paper, unedited."""

import shutil
import subprocess

import pytest

PAPER = r"""\documentclass[twocolumn]{article}
\usepackage{booktabs,graphicx}
\begin{document}
Text.
%s
\end{document}
"""


def compiled(files, folder):
    """The paper's text. Nothing may stick out of a page, or be defined twice."""
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("needs pdflatex and pdftotext")
    folder.mkdir()
    commands = {".tex": r"\input{%s}", ".pdf": r"\noindent\includegraphics[width=\linewidth]{%s}"}
    body = [commands[file.suffix] % file.absolute() + r"\clearpage" for file in files]
    (folder / "paper.tex").write_text(PAPER % "\n".join(body))
    for _ in range(2):  # for the references
        command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
        assert done.returncode == 0, done.stdout[-2000:]
    for trouble in ("Overfull", "too large", "multiply", "undefined"):
        assert trouble not in done.stdout, done.stdout[-2000:]
    return subprocess.check_output(
        ["pdftotext", "-layout", "paper.pdf", "-"], cwd=folder, text=True
    )
