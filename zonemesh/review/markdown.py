"""A report as a pull-request comment."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path

from zonemesh.errors import Problem
from zonemesh.review.report import NOUNS, SIGNS, Item, Report
from zonemesh.review.words import counted, listed, quoted

LIMIT = 65_536
"""GitHub's, in characters. We count bytes, which are never fewer."""

_SPARE = 1_000  # for what a workflow puts around the report
_MORE = "- … and {:,} more"
_CUT = "_Too long for one comment. The same command without `--markdown` shows all._"
_ROWS = 12
_VERBS = {"create": "new", "change": "changed", "remove": "removed"}

Section = tuple[str, Sequence[str], str]
"""What comes before its lines, the lines, and what comes after."""


def markdown(report: Report) -> str:
    """Room goes to the summary first, then to what needs a careful eye, the picture and the details."""
    top = [f"## {report.title} for {quoted(report.environment)}", *(f"> {note}" for note in report.notes)]
    top += [report.summary, _edits(report), _table(report)]
    careful = [(f"**{title}**\n\n", [f"- {text}" for text in texts], "") for title, texts in report.careful.items()]
    if careful:
        top.append("### Needs a careful eye")
    details = [_folded(title, name, items) for title, name, items in report.sections]
    if report.warnings:
        lines = [f"- {quoted(str(problem))}" for problem in report.warnings]
        details.insert(0, (_summary(counted(len(lines), "new warning")), lines, "\n\n</details>"))
    page = _Page(top)
    page.add(careful)
    if report.picture and report.changed:
        fence = f"```mermaid\n{report.picture}\n```"
        page.add(
            [(f"### The mesh\n\n{fence}" if report.redrawn else f"{_summary('The mesh')}{fence}\n\n</details>", (), "")]
        )
    page.add(details)
    return page.text()


def refusal(title: str, folder: Path, problems: Sequence[Problem]) -> str:
    errors = [f"- {quoted(str(problem))}" for problem in problems if problem.severity == "error"]
    page = _Page(
        [f"## {title} for {quoted(str(folder))}", f"{counted(len(errors), 'error')}, so nothing would be deployed:"]
    )
    page.add([("", errors, "")])
    return page.text()


def _size(text: str) -> int:
    return len(text.encode()) + 2


class _Page:
    def __init__(self, blocks: list[str]) -> None:
        self._blocks = [block for block in blocks if block]
        self._room = LIMIT - _SPARE - _size(_CUT) - sum(map(_size, self._blocks))
        self._cut = False

    def add(self, sections: Sequence[Section]) -> None:
        """Small sections stay whole, and the large ones share what is left. After a cut, nothing more is added."""
        if self._cut:
            return
        sizes = [_size(before + after) + sum(map(_size, lines)) for before, lines, after in sections]
        blocks = {}
        for done, index in enumerate(sorted(range(len(sections)), key=sizes.__getitem__)):
            before, lines, after = sections[index]
            share = self._room // (len(sections) - done)
            if sizes[index] > share:
                self._cut |= bool(lines)
                room = share - _size(before + after + _MORE.format(len(lines)))
                if room < 0:
                    continue
                kept = [line for line in lines if (room := room - _size(line)) >= 0]
                lines = [*kept, _MORE.format(len(lines) - len(kept))]
            blocks[index] = before + "\n".join(lines) + after
            self._room -= _size(blocks[index])
        self._blocks += [blocks[index] for index in sorted(blocks)]

    def text(self) -> str:
        return "\n\n".join([*self._blocks, _CUT] if self._cut else self._blocks)


def _summary(title: str) -> str:
    return f"<details><summary>{title}</summary>\n\n"


def _folded(title: str, name: str, items: Sequence[Item]) -> Section:
    def lines() -> Iterator[str]:
        for item in items:
            yield f"- **{_VERBS[item.op]}** {item.headline}"
            yield from (f"  - {line}" for line in item.lines)

    name = name and f" <code>{escape(name)}</code>"
    return _summary(f"{title}{name}: {counted(len(items), 'change')}"), list(lines()), "\n\n</details>"


def _edits(report: Report) -> str:
    """The cause of it all, in one line."""
    if len(report.edits) <= 6:
        words = [f"{_VERBS[item.op]} {item.headline}" for item in report.edits]
    else:
        kinds = Counter((item.op, item.noun) for item in report.edits)
        words = [counted(number, f"{_VERBS[op]} {kind}") for (op, kind), number in kinds.most_common()]
    return f"Manifests: {', '.join(words)}." if words else ""


def _table(report: Report) -> str:
    """Zones that change alike share a row."""
    nouns = [noun for noun in NOUNS if any(item.noun == noun for items in report.places.values() for item in items)]
    alike: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for (_, name), items in sorted(report.places.items(), key=lambda place: -len(place[1])):
        counts = Counter((item.noun, item.op) for item in items)
        cells = (" ".join(f"{s}{counts[noun, op]}" for op, s in SIGNS.items() if counts[noun, op]) for noun in nouns)
        alike[tuple(cell.replace("~", "±") for cell in cells)].append(name)  # Markdown strikes out between two ~
    rows = [(f"{'each of ' * (len(names) > 1)}{listed(names, 3)}", *cells) for cells, names in alike.items()]
    if left := sum(map(len, list(alike.values())[_ROWS:])):
        rows[_ROWS:] = [(f"{left} with fewer changes", *[""] * len(nouns))]
    head = [("Zone", *(f"{noun.capitalize()}s" for noun in nouns)), ("---",) * (len(nouns) + 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (*head, *rows)) if rows else ""
