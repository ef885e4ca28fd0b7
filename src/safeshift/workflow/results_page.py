"""Writing the tables of docs/results.md. Each stands under `<!-- experiment: report -->`."""

import re
from collections.abc import Sequence
from pathlib import Path

from safeshift.errors import SafeshiftError
from safeshift.files import write_text

PAGE = Path("docs/results.md")


def blocks_of(experiment: str) -> re.Pattern[str]:
    return re.compile(rf"^(<!-- {re.escape(experiment)}: (\S+) -->\n)(\|.*\n)*", re.MULTILINE)


def experiment_of(config_files: Sequence[Path]) -> str:
    page = PAGE.read_text(encoding="utf-8")
    if not (config_files and blocks_of(Path(config_files[-1]).stem).search(page)):
        raise SafeshiftError(f"Name an experiment of {PAGE} with --configfile, or `make results`.")
    return Path(config_files[-1]).stem


def tables_of(experiment: str) -> list[str]:
    blocks = blocks_of(experiment).finditer(PAGE.read_text(encoding="utf-8"))
    return [f"reports/{block[2]}.md" for block in blocks]


def rewrite(experiment: str) -> None:
    def filled(block: re.Match[str]) -> str:
        report = Path(f"reports/{block[2]}.md").read_text(encoding="utf-8")
        lines = re.findall(r"^\|.*\n", report, re.MULTILINE)
        return block[1] + re.sub("-{4,}", "---", re.sub(" +", " ", "".join(lines)))

    write_text(PAGE, blocks_of(experiment).sub(filled, PAGE.read_text(encoding="utf-8")))
