"""`zonemesh trace`."""

import json
import os
from collections.abc import Iterator
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

import typer

from zonemesh.cli.commands import AsJson, Folder, print_json, print_styled
from zonemesh.errors import Failure
from zonemesh.review.words import printable
lazy from zonemesh import estate
lazy from zonemesh.manifests.reader import json_object
lazy from zonemesh.review.router import Call
lazy from zonemesh.review.trace import Leg, Tracer, call_to

_WHAT = "A subscription, exposure or application by name; an event type; an API's base path; or a URL."
_AS = "Call as this Application or client ID; ZONE/CLIENT says whose token. A URL without it gets no token."
_EVENT = "A sample event in JSON, whole or only its data. Shows who would receive it, and with which fields."


def trace(
    folder: Folder,
    what: Annotated[str, typer.Argument(metavar="WHAT", help=_WHAT)],
    caller: Annotated[str | None, typer.Option("--as", metavar="CLIENT", help=_AS)] = None,
    event: Annotated[Path | None, typer.Option(metavar="FILE", exists=True, dir_okay=False, help=_EVENT)] = None,
    voyager: Annotated[bool, typer.Option("--voyager", help="Also follow each subscriber to Voyager.")] = False,
    down: Annotated[list[str] | None, typer.Option(metavar="ZONE", help="Take this zone as unhealthy.")] = None,
    method: Annotated[str | None, typer.Option("--method", "-X", metavar="METHOD", help="For a URL.")] = None,
    headers: Annotated[
        list[str] | None, typer.Option("--header", "-H", metavar="NAME:VALUE", help="For a URL.")
    ] = None,
    address: Annotated[
        str | None, typer.Option("--from", metavar="IP", help="For a URL: the caller's address.")
    ] = None,
    issuer: Annotated[str | None, typer.Option(metavar="URL", help="For a URL: the issuer of the token.")] = None,
    gateway: Annotated[str | None, typer.Option(metavar="NAME", help="For a URL whose host no manifest names.")] = None,
    as_json: AsJson = False,
) -> None:
    """Follow a call through the gateways, offline, and show why it is admitted or refused. Exits with 1 if refused.

    Example: zonemesh trace stacks/dev notifier--parcel-shipped
    """
    if "://" not in what and (method or headers or address or issuer or gateway):
        raise Failure("--method, --header, --from, --issuer and --gateway need a URL to trace")
    if issuer and not caller:
        raise Failure("--issuer needs --as, the client that the token is for")
    if "://" in what and (voyager or event):
        raise Failure("--voyager and --event need a subscription, an exposure or an application to trace")
    sample = _sample(event) if event else None
    tracer = Tracer(estate.read(folder), down or (), sample)
    if "://" in what:
        legs = [tracer.of_url(_call(what, method or "GET", headers or [], address), caller, issuer, gateway)]
    elif not (legs := [leg for one in tracer.find(what) for leg in tracer.of(one, caller, voyager)]):
        raise Failure(f"{what} makes no call and gets none yet; trace a URL with --as")
    onward = [leg for leg in legs if leg.kind != "publish"]
    if sample and onward and not any(leg.fate or leg.check for leg in onward):
        raise Failure(f"{what} receives no event like {event}; trace its event type or a subscription to it")
    if as_json:
        print_json({"ok": not any(leg.check for leg in legs), "legs": [leg.document() for leg in legs]})
    else:
        show(legs, folder)
    if any(leg.check for leg in legs):
        raise typer.Exit(1)


def _sample(file: Path) -> dict[str, Any]:
    try:
        document = json_object(file.read_text(encoding="utf-8"))
    except ValueError as fault:
        raise Failure(f"{file}: the sample event {fault}") from None
    return document if "specversion" in document or {"type", "data"} <= document.keys() else {"data": document}


def _call(url: str, method: str, headers: list[str], address: str | None) -> Call:
    if any(":" not in header for header in headers):
        raise Failure("--header takes NAME:VALUE")
    pairs = [(name.strip().lower(), value.strip()) for name, _, value in (line.partition(":") for line in headers)]
    try:
        urlsplit(url).port  # noqa: B018
        return call_to(url, method.upper(), pairs, address and str(ip_address(address)))
    except ValueError as error:
        raise Failure(f"cannot trace that: {error}") from None


def show(legs: list[Leg], folder: Path) -> None:
    print_styled("\n\n".join("\n".join(_lines(leg, folder)) for leg in legs))


def _lines(leg: Leg, folder: Path) -> Iterator[str]:
    def line(label: str, text: object, indent: int = 5, colour: str | None = None) -> str:
        return (
            f"{'':{indent}}{typer.style(f'{label:{14 - indent}}', fg=colour, bold=not indent)} {printable(str(text))}"
        )

    document = leg.document()
    yield line(leg.kind, leg.title, 0)
    for number, hop in enumerate(document["hops"], 1):
        yield line(f"{number}. gateway", hop["gateway"], 2)
        yield line("call", f"{hop['method']} {hop['url']}")
        yield from (line(name, hop[name]) for name in ("route", "issuer", "consumer") if hop[name])
        verdict = f"{hop['verdict']} with {hop['status']}" if hop["status"] else hop["verdict"]
        yield line("verdict", verdict, colour="red" if hop["verdict"] == "refused" else "green")
    if (end := document["destination"]) and not leg.check:
        yield line("arrives at", end["url"], 2, "green")
        yield line("with", end["credential"])
    if leg.fate and leg.fate.dropped_by:
        yield line("event", f"dropped by the subscription's {leg.fate.dropped_by}", 2, "yellow")
    elif leg.fate:
        yield line("event", f"delivered as {json.dumps(leg.fate.data, ensure_ascii=False)}", 2, "green")
    if leg.check:
        yield line("fails", f"the {leg.check} check: {leg.reason}", 2, "red")
    if mend := leg.mend:
        place = f"{os.path.normpath(folder / mend.file)}:{mend.line}"
        yield line("mend", f"{place}: {mend.path}: {mend.message}", 2, "yellow")
    yield from (line("note", note, 2) for note in leg.notes)
