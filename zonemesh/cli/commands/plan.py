"""`zonemesh plan` and `zonemesh graph`."""

from typing import Annotated

import typer

from zonemesh.cli.commands import AsJson, Changes, ExitCode, Folder, print_json, print_styled
from zonemesh.errors import Failure, Invalid
from zonemesh.review.words import problem_json
lazy from zonemesh.estate import read
lazy from zonemesh.review import graph as pictures
lazy from zonemesh.review import plan as planning
lazy from zonemesh.review.markdown import markdown as comment
lazy from zonemesh.review.markdown import refusal
lazy from zonemesh.review.report import Report

Base = Annotated[
    str, typer.Option(metavar="REF_OR_DIR", help="What to compare with: a git revision of DIR, or another folder.")
]
AsMarkdown = Annotated[bool, typer.Option("--markdown", help="Print a pull-request comment.")]


def plan(
    folder: Folder,
    base: Base = "HEAD",
    as_json: AsJson = False,
    markdown: AsMarkdown = False,
    exit_code: ExitCode = False,
) -> None:
    """Show what a change of the manifests does in every zone. Needs no credentials, network or Pulumi.

    Example: zonemesh plan stacks/prod --base origin/main
    """
    form = form_of(as_json, markdown)
    try:
        report = planning.plan(folder, base)
    except Invalid as invalid:
        if as_json:
            print_json({"problems": [problem_json(problem) for problem in invalid.problems]})
        elif markdown:
            print(refusal("Plan", folder, invalid.problems))
        raise
    show(report, form)
    if exit_code and report.changed:
        raise Changes


def form_of(as_json: bool, markdown: bool) -> str:
    if as_json and markdown:
        raise Failure("give --json or --markdown, not both")
    return "json" if as_json else "markdown" if markdown else "terminal"


def show(report: Report, form: str) -> None:
    if form == "json":
        print_json(report.json())
    elif form == "markdown":
        print(comment(report))
    else:
        print_styled(report.text())


def graph(
    folder: Folder,
    event: Annotated[str | None, typer.Option(metavar="TYPE", help="Draw the paths of this event type.")] = None,
    api: Annotated[str | None, typer.Option(metavar="BASE_PATH", help="Draw the paths of this API.")] = None,
) -> None:
    """Draw the zones, their event backends and their mesh permissions, as Mermaid.

    Example: zonemesh graph stacks/dev > mesh.mmd
    """
    if event and api:
        raise Failure("give --event or --api, not both")
    estate = read(folder)
    picture = pictures.event(estate, event) if event else pictures.api(estate, api) if api else pictures.mesh(estate)
    if not picture:
        raise Failure(f"{folder} has no Zone, so there is no mesh to draw")
    print(picture)
