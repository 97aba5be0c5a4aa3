"""The commands that need only the files."""

import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks import measure
from benchmarks.measure import Cost
from tests import estates

ZONEMESH = Path(sys.executable).with_name("zonemesh")


def costs(folder: Path, size: str, seed: int, times: int) -> dict[str, Cost]:
    documents = estates.documents(size, seed)
    base, head = estates.save(folder / size / "base", documents), folder / size / "dev"
    shutil.copytree(base, head)
    estates.save(head, {"new.yaml": [estates.application("newcomer", "team0", "zone1")]})
    subscription = next(d for held in documents.values() for d in held if d["kind"] == "EventSubscription")
    commands = {
        "validate": [],
        "render": [],
        "plan": ["--base", base],
        "trace": [subscription["metadata"]["name"]],
        "graph": [],
        "status": ["--offline"],
    }
    return {name: measure.run(ZONEMESH, name, head, *more, times=times) for name, more in commands.items()}


def run(seed: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        imports = measure.run(sys.executable, "-c", "import pydantic, yaml, typer, rich.console", times=20)
        against = "Importing its libraries"
        measure.within("`zonemesh --help`", measure.run(ZONEMESH, "--help", times=20), against, imports, 1.5)
        small = measure.run(ZONEMESH, "validate", estates.write(folder / "dev", "S", seed), times=20)
        measure.within("`zonemesh validate`, S", small, against, imports, 3)
        large, larger = costs(folder, "L", seed, times=3), costs(folder, "XL", seed, times=1)
        for command, cost in larger.items():
            measure.within(f"`zonemesh {command}`, XL", cost, "The same at L", large[command], 12, memory=True)
