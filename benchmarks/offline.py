"""The commands that need only the files.

With `ZONEMESH_EARLIER` set to the `zonemesh` command of an earlier release, `plan` is compared with that.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks import measure
from benchmarks.measure import Cost
from tests import estates
from zonemesh.manifests.reader import MAX_VALUES

ZONEMESH = Path(sys.executable).with_name("zonemesh")


def commands(folder: Path, size: str, seed: int, short: bool = False) -> dict[str, list[object]]:
    """On an estate that differs from its base in one change: a new application subscribes to an API."""
    documents = estates.documents(size, seed)
    base = estates.save(folder / size / "base", estates.short(documents) if short else documents)
    head = folder / size / "dev"
    shutil.copytree(base, head)
    every = [one for held in documents.values() for one in held]
    api = next(one["spec"] for one in every if one["kind"] == "ApiExposure")
    subscription = next(one["metadata"]["name"] for one in every if one["kind"] == "EventSubscription")
    newcomer = estates.application("newcomer", "team0", "zone1")
    estates.save(head, {"teams/team0/new.yaml": [newcomer, estates.api_subscription(newcomer, api["apiBasePath"])]})
    options = {"plan": ["--base", base], "trace": [subscription], "status": ["--offline"]}
    names = "validate", "render", "plan", "trace", "graph", "status", "access", "approve"
    return {name: [name, head, *options.get(name, ())] for name in names}


def largest_file(folder: Path, seed: int) -> Path:
    """Nothing takes more memory for each value than a Rover's APIs, of three values each."""
    apis = [{"basePath": f"/a{n}", "upstream": "https://big.example.com"} for n in range(MAX_VALUES // 3 - 10)]
    rover = {"apiVersion": "tcp.ei.telekom.de/v1", "kind": "Rover", "metadata": {"name": "big"}}
    files = {"teams/team0/big.yaml": [rover | {"spec": {"zone": "zone1", "exposures": apis}}]}
    return estates.save(folder / "largest" / "dev", estates.documents("S", seed) | files)


def run(seed: int) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        small, large, larger = (commands(folder, size, seed) for size in ("S", "L", "XL"))
        imports = measure.run(sys.executable, "-c", "import pydantic, yaml, typer, rich.console", times=20)
        against = "Importing its libraries"
        measure.within("`zonemesh --help`", measure.run(ZONEMESH, "--help", times=20), against, imports, 1.5)
        quick = {name: measure.run(ZONEMESH, *command, times=10) for name, command in small.items()}
        measure.within("`zonemesh validate`, S", quick["validate"], against, imports, 3)
        measure.alone("The slowest offline command, S", max(quick.values()))
        costs: dict[str, Cost] = {name: measure.run(ZONEMESH, *command, times=3) for name, command in large.items()}
        if earlier := os.environ.get("ZONEMESH_EARLIER"):
            theirs = measure.run(earlier, *large["plan"], times=3)
            measure.faster("`zonemesh plan` of one change, L", costs["plan"], "The earlier release", theirs, 1.5)
        rovers = commands(folder / "short", "L", seed, short=True)
        in_short = Cost(sum(measure.run(ZONEMESH, *command, times=3).seconds for command in rovers.values()))
        in_long = Cost(sum(cost.seconds for cost in costs.values()))
        measure.within("All offline commands, L in the short form", in_short, "In the long form", in_long, 1)
        for name, command in larger.items():
            cost = measure.run(ZONEMESH, *command)
            measure.within(f"`zonemesh {name}`, XL", cost, "The same at L", costs[name], 12, memory=True)
        cost = measure.run(ZONEMESH, "render", largest_file(folder, seed))
        measure.alone("`zonemesh render`, the largest file that is read", cost)
