"""The commands that run Pulumi or call servers, in the tests' rig."""

import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import pytest
import yaml

from benchmarks import measure, plain_loop
from benchmarks.measure import Cost
from tests import estates
from tests.rig import ROOT, Rig
from tests.servers import Pool, RealKong
from zonemesh import estate
from zonemesh.desired.names import KONG_TYPES
from zonemesh.entities import as_json
from zonemesh.sandbox.processes import temporary
from zonemesh.servers.http import Server
from zonemesh.servers.kong_fields import PARENTS

UP = "up", "--yes", "--skip-preview"
NO_CHECKPOINTS = {"PULUMI_SKIP_CHECKPOINTS": "true", "PULUMI_EXPERIMENTAL": "true"}


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name, temporary(folder := Path(name, "servers").resolve()):
        yield folder


@contextmanager
def deployable(folder: Path, pool: Pool, size: str | estates.Size, seed: int, layout: str = "single") -> Iterator[Rig]:
    with pytest.MonkeyPatch.context() as patch:
        if size != "gateway":  # several real Kongs would compete with Pulumi for the processor
            patch.delenv("ZONEMESH_TEST_KONG", raising=False)
        with Rig(Path(tempfile.mkdtemp(dir=folder.parent)), pool, patch) as rig:
            rig.addresses.settle = False  # it is a wait of the user's choice, and reported apart
            estates.write(rig.folder, size, seed, layout)
            rig.provide()
            measure.run("pulumi", "stack", "init", "dev", cwd=rig.project)
            yield rig


def pulumi(rig: Rig, *arguments: str, cwd: Path | None = None, **options: Any) -> Cost:
    return measure.run("pulumi", "--non-interactive", *arguments, "--stack", "dev", cwd=cwd or rig.project, **options)


def zonemesh(rig: Rig, command: str, *arguments: str, **options: Any) -> Cost:
    return measure.run("zonemesh", command, rig.folder, *arguments, cwd=rig.project, **options)


def loop_of(rig: Rig) -> Path:
    """A project whose plain loop has deployed the rig's entities."""
    project = rig.program("from benchmarks.plain_loop import program\nprogram()\n", "loop")
    (project / "entities.json").write_text(json.dumps(list(plain_loop.entities(rig.folder))))
    (project / "benchmarks").symlink_to(ROOT / "benchmarks")
    (launcher := project / "pulumi-resource-loop").write_text(
        f'#!/bin/sh\nexec "{sys.executable}" -P "{plain_loop.__file__}"\n'
    )
    launcher.chmod(0o755)
    settings = yaml.safe_load((project / "Pulumi.yaml").read_text())
    settings["plugins"] = {"providers": [{"name": "loop", "path": str(project)}]}
    (project / "Pulumi.yaml").write_text(yaml.safe_dump(settings))
    measure.run("pulumi", "stack", "init", "dev", cwd=project)
    pulumi(rig, *UP, cwd=project, env=NO_CHECKPOINTS)
    return project


def direct_writes(rig: Rig, command: str) -> Cost:
    """The same entities, straight to the Admin API of an empty Kong, on 8 connections."""
    entities, ids = estate.read(rig.folder).kong["edge"], {}
    with closing(RealKong(command)) as kong, ThreadPoolExecutor(8) as pool:
        server = Server("Kong", kong.real_url)

        def write(entity: Any) -> None:
            body = {key: value for key, value in as_json(entity.body, str).items() if value is not None}
            body |= {parent: {"id": ids[f"{parent}s", body[parent]]} for parent in PARENTS if parent in body}
            ids[entity.kind, entity.key] = server.request("POST", f"/{entity.kind}", json=body).json["id"]

        started = time.perf_counter()
        for kind in KONG_TYPES:
            list(pool.map(write, (entity for entity in entities if entity.kind == kind)))
        return Cost(time.perf_counter() - started)


def gateway(seed: int) -> None:
    """1,200 entities on one Kong."""
    with scratch() as folder, deployable(folder, Pool(folder), "gateway", seed) as rig:
        if real := os.environ.get("ZONEMESH_TEST_KONG"):
            rig.addresses.kongs["edge"] = rig.kong("edge").real_url
            rig.addresses.write(rig.home)
        first, work = pulumi(rig, *UP), "First `pulumi up`, 1,200 entities"
        if real:
            measure.within(work, first, "Direct writes", direct_writes(rig, real), 3)
        drift, dumped = zonemesh(rig, "drift", "--exit-code", times=5), rig.home / "deck.yaml"
        if real and shutil.which("deck"):
            deck = {"DECK_KONG_ADDR": rig.kong("edge").real_url, "DECK_ANALYTICS": "off"}
            measure.run("deck", "dump", "--output-file", dumped, env=deck)
            diff = measure.run("deck", "diff", "--state", dumped, env=deck, times=5)
            measure.within("`zonemesh drift`, 1,200 entities", drift, "`deck diff`", diff, 1.5)
        else:
            measure.alone("`zonemesh drift`, 1,200 entities", drift)


def subscribe(rig: Rig, seed: int) -> None:
    """Adds a callback for an application and an event type that are in different zones."""
    documents = [document for held in estates.documents("M", seed).values() for document in held]
    taken = {document["metadata"]["name"] for document in documents}
    exposure = next(
        d for d in documents if d["kind"] == "EventExposure" and d["spec"]["approval"]["strategy"] == "Auto"
    )
    for requestor in (d for d in documents if d["kind"] == "Application"):
        made = estates.event_subscription(requestor, exposure["spec"]["eventType"], scopes=["all"])
        if made["metadata"]["name"] not in taken and requestor["spec"]["zone"] != exposure["spec"]["zone"]:
            return rig.write("new.yaml", made)
    raise SystemExit("every application has subscribed already")


def medium(seed: int) -> None:
    """Estate M in one stack, under plain `pulumi`."""
    with scratch() as folder, deployable(folder, Pool(folder), "M", seed) as rig:
        first, loop = pulumi(rig, *UP), loop_of(rig)
        measure.faster("`pulumi preview`, M", pulumi(rig, "preview"), "Plain loop", pulumi(rig, "preview", cwd=loop), 2)
        subscribe(rig, seed)
        (loop / "entities.json").write_text(json.dumps(list(plain_loop.entities(rig.folder))))
        measure.faster(
            "`pulumi up` of one subscription, M", pulumi(rig, *UP), "Plain loop", pulumi(rig, *UP, cwd=loop), 2
        )
        for command in ("drift", "verify", "preview"):
            measure.alone(f"`zonemesh {command}`, M", zonemesh(rig, command))
        measure.alone("Idle `zonemesh up`, M", zonemesh(rig, "up", "--yes"))
        destroy = pulumi(rig, "destroy", "--yes", "--skip-preview")
        measure.within("`pulumi destroy`, M", destroy, "First `pulumi up`", first, 1)


def large(seed: int) -> None:
    """Estate L with a stack for each zone, against a quarter of it."""
    with scratch() as folder:
        pool, costs, sizes = Pool(folder), [], []
        for size in (estates.Size(*(count // 4 for count in estates.SIZES["L"])), "L"):
            with deployable(folder, pool, size, seed, "perZone") as rig:
                costs.append(zonemesh(rig, "up", "--yes"))
                sizes.append(len(list(plain_loop.entities(rig.folder))))
        goal = round(sizes[1] / sizes[0], 1)
        measure.within("First `zonemesh up`, L, `perZone`", costs[1], "A quarter of L", costs[0], goal, memory=True)


def demo(seed: int) -> None:
    """`make demo` with warm caches."""
    with scratch() as folder:
        Pool(folder).first(1)
    with scratch() as folder:
        started = time.perf_counter()
        Pool(folder).first(3)
        servers = Cost(time.perf_counter() - started)
    try:
        ours = measure.run("make", "demo", cwd=ROOT)
    finally:
        measure.run(Path(sys.executable).with_name("zonemesh"), "sandbox", "down", cwd=ROOT)
    measure.within("`make demo`, warm", ours, "Starting its three Keycloaks", servers, 2)
