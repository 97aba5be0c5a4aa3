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
from zonemesh.operate.secrets import unwrapped
from zonemesh.operate.state import State
from zonemesh.providers.kong_mapping import PARENTS, TYPES

from benchmarks import measure, plain_loop
from benchmarks.measure import Cost
from tests import estates
from tests.rig import ROOT, Rig
from tests.servers import Pool, RealKong
from zonemesh import estate
from zonemesh.entities import as_json
from zonemesh.sandbox.processes import temporary
from zonemesh.servers.http import Server

UP = "up", "--yes", "--skip-preview"
NO_CHECKPOINTS = {"PULUMI_SKIP_CHECKPOINTS": "true", "PULUMI_EXPERIMENTAL": "true"}


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name, temporary(folder := Path(name, "servers").resolve()):
        yield folder


@contextmanager
def deployable(folder: Path, pool: Pool, size: str, seed: int, layout: str = "single") -> Iterator[Rig]:
    with pytest.MonkeyPatch.context() as patch:
        if size != "gateway":  # several real Kongs would compete with Pulumi for the processor
            patch.delenv("ZONEMESH_TEST_KONG", raising=False)
        with Rig(Path(tempfile.mkdtemp(dir=folder.parent)), pool, patch) as rig:
            rig.addresses.settle = False  # it is a wait of the user's choice, and reported apart
            estates.write(rig.folder, size, seed, layout)
            yield rig


def pulumi(rig: Rig, *arguments: str, cwd: Path | None = None, **options: Any) -> Cost:
    return measure.run("pulumi", "--non-interactive", *arguments, "--stack", "dev", cwd=cwd or rig.project, **options)


def zonemesh(rig: Rig, command: str, *arguments: str, **options: Any) -> Cost:
    return measure.run("zonemesh", command, rig.folder, *arguments, cwd=rig.project, **options)


def loop_of(rig: Rig) -> Path:
    """A project whose plain loop registers the custom resources of the rig's stack."""
    resources = [
        {**resource, "inputs": unwrapped(resource.get("inputs", {})), "dependencies": resource.get("dependencies", [])}
        for resource in State.read(rig.project, "dev", decrypt=True).resources
        if resource["custom"] and not resource["type"].startswith("pulumi:")
    ]
    project = rig.program("from benchmarks.plain_loop import program\nprogram()\n", "loop")
    (project / "resources.json").write_text(json.dumps(resources))
    (project / "benchmarks").symlink_to(ROOT / "benchmarks")
    names = "kong", "keycloak", "horizon", "zonemesh"
    for name in names:
        (launcher := project / f"pulumi-resource-{name}").write_text(
            f'#!/bin/sh\nexec "{sys.executable}" -P "{plain_loop.__file__}"\n'
        )
        launcher.chmod(0o755)
    settings = yaml.safe_load((project / "Pulumi.yaml").read_text())
    settings["plugins"] = {"providers": [{"name": name, "path": str(project)} for name in names]}
    (project / "Pulumi.yaml").write_text(yaml.safe_dump(settings))
    measure.run("pulumi", "stack", "init", "dev", cwd=project)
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
        for kind in TYPES:
            list(pool.map(write, (entity for entity in entities if entity.kind == kind)))
        return Cost(time.perf_counter() - started)


def gateway(seed: int) -> None:
    """1,200 entities on one Kong."""
    with scratch() as folder, deployable(folder, Pool(folder), "gateway", seed) as rig:
        rig.provide()
        if real := os.environ.get("ZONEMESH_TEST_KONG"):
            rig.addresses.kongs["edge"] = rig.kong("edge").real_url
            rig.addresses.write(rig.home)
        first, work = zonemesh(rig, "up", "--yes"), "First `zonemesh up`, 1,200 entities"
        if real:
            measure.within(work, first, "Direct writes", direct_writes(rig, real), 7)
        drift, dumped = zonemesh(rig, "drift", "--exit-code", times=5), rig.home / "deck.yaml"
        if real and shutil.which("deck"):
            deck = {"DECK_KONG_ADDR": rig.kong("edge").real_url, "DECK_ANALYTICS": "off"}
            measure.run("deck", "dump", "--output-file", dumped, env=deck)
            diff = measure.run("deck", "diff", "--state", dumped, env=deck, times=5)
            measure.within("`zonemesh drift`, 1,200 entities", drift, "`deck diff`", diff, 1)
        else:
            measure.alone("`zonemesh drift`, 1,200 entities", drift)
        measure.faster(work, first, "Plain loop with checkpoints", pulumi(rig, *UP, cwd=loop_of(rig)), 9)
        measure.alone("`zonemesh destroy`, 1,200 entities", zonemesh(rig, "destroy", "--yes"))
        rig.autostart, rig.addresses.settle = False, True
        rig.addresses.write(rig.home)
        measure.alone(f"{work}, with the settle time of 11 s", zonemesh(rig, "up", "--yes"))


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
    """Estate M in both layouts."""
    with scratch() as folder:
        pool = Pool(folder)
        with deployable(folder, pool, "M", seed) as rig:
            rig.provide()
            measure.alone("First `zonemesh up`, M, `single`", zonemesh(rig, "up", "--yes"))
            loop = loop_of(rig)
            pulumi(rig, *UP, cwd=loop, env=NO_CHECKPOINTS)
            for work, command in ("`pulumi preview`, M", ["preview"]), ("Idle `pulumi up`, M", UP):
                measure.faster(work, pulumi(rig, *command), "Plain loop", pulumi(rig, *command, cwd=loop), 1.5)
            subscribe(rig, seed)
            single = pulumi(rig, *UP)
            measure.alone("`pulumi refresh`, M", pulumi(rig, "refresh", "--yes", "--skip-preview"))
            measure.alone("`zonemesh destroy`, M, `single`", zonemesh(rig, "destroy", "--yes"))
        with deployable(folder, pool, "M", seed, "perZone") as rig:
            rig.provide()
            measure.alone("First `zonemesh up`, M, `perZone`", zonemesh(rig, "up", "--yes"))
            subscribe(rig, seed)
            against = "`pulumi up` of that subscription, `single`"
            measure.faster("One new subscription, M, `perZone`", zonemesh(rig, "up", "--yes"), against, single, 4)
            measure.faster("Idle `zonemesh up`, M", zonemesh(rig, "up", "--yes", times=3), against, single, 10)
            for command in ("drift", "verify", "status"):
                measure.alone(f"`zonemesh {command}`, M, deployed", zonemesh(rig, command))
            measure.alone("`zonemesh secrets`, M", measure.run("zonemesh", "secrets", rig.folder, cwd=rig.project))
            rotation = measure.run("zonemesh", "secrets", "rotate", rig.folder, "team0--app0", "--yes", cwd=rig.project)
            measure.alone("`zonemesh secrets rotate`, M, `perZone`", rotation)
            newcomers = [estates.application(f"new{number}", "late", "zone1") for number in range(30)]
            apis = [
                estates.api_exposure(one, f"/late/{one['metadata']['name']}/v{n}") for one in newcomers for n in (1, 2)
            ]
            rig.write("batch.yaml", [*newcomers, *apis])
            measure.alone("`zonemesh preview` of 30 applications with 60 APIs, M", zonemesh(rig, "preview"))
            measure.alone("`zonemesh up` of those", zonemesh(rig, "up", "--yes"))


def small(seed: int) -> None:
    """Estate S under plain `pulumi`."""
    with scratch() as folder, deployable(folder, Pool(folder), "S", seed) as rig:
        rig.provide()
        measure.run("pulumi", "stack", "init", "dev", cwd=rig.project)
        measure.alone("First `pulumi up`, S", pulumi(rig, *UP))
        measure.alone("`pulumi preview`, S", pulumi(rig, "preview"))
        for command in ("refresh", "destroy"):
            measure.alone(f"`pulumi {command}`, S", pulumi(rig, command, "--yes", "--skip-preview"))


def large(seed: int) -> None:
    """A review of one change to estate L. A first preview needs no servers."""
    with scratch() as folder, deployable(folder, Pool(folder), "L", seed) as rig:
        base = shutil.copytree(rig.folder, rig.home / "base")
        rig.write("new.yaml", estates.application("newcomer", "team0", "zone1"))
        plan = zonemesh(rig, "plan", "--base", str(base), times=3, env={"ZONEMESH_SANDBOX": ""})
        measure.run("pulumi", "stack", "init", "dev", cwd=rig.project)
        preview = pulumi(rig, "preview", env=NO_CHECKPOINTS)
        measure.faster("`zonemesh plan` of one change, L", plan, "`pulumi preview`, `single`", preview, 50)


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
