"""`init`, `import` and `schema`: the commands that start a project."""

import json
import shlex
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from zonemesh.cli.commands import AsJson, Folder, aligned, print_json
from zonemesh.errors import Failure
from zonemesh.review.words import counted
lazy from zonemesh import scaffold
lazy from zonemesh.manifests import exported
lazy from zonemesh.manifests.schema import json_schema, reference


def init(
    folder: Annotated[Path, typer.Argument(metavar="[FOLDER]", help="The project's folder, made if need be.")] = Path(),
) -> None:
    """Start a project, with a small environment in stacks/dev. No file is overwritten.

    Example: zonemesh init platform
    """
    count = scaffold.write(folder)
    enter = "" if folder == Path() else f"  cd {shlex.quote(str(folder))}\n"
    print(f"Wrote {count} files to {folder.absolute()}. Next:\n{enter}  zonemesh validate stacks/dev")
    print("  zonemesh sandbox up stacks/dev    # rehearses it on this computer")
    if "file://" in scaffold.requirement():
        print("requirements.txt installs zonemesh from this computer. For CI, point it at a git URL or a wheel.")


def import_(
    source: Annotated[Path, typer.Argument(metavar="SOURCE", help="A file or folder from kubectl get -o yaml.")],
    folder: Folder,
    as_json: AsJson = False,
) -> None:
    """Turn the export of a running Control Plane into an environment's folder. No file is overwritten.

    Example: zonemesh import export.yaml stacks/prod
    """
    try:
        found = (one for one in source.rglob("*") if one.suffix.lower() in (".yaml", ".yml", ".json"))
        names = [one for one in found if one.stem != "kustomization"] if source.is_dir() else [source]
        result = exported.convert({str(name): name.read_bytes() for name in names}, folder.resolve().name)
        if taken := sorted(name for name in result.files if (folder / name).exists(follow_symlinks=False)):
            raise Failure(f"{folder} already has {', '.join(taken[:5])}; nothing was written. Name a new folder")
        for name, text in [(name, exported.as_yaml(documents)) for name, documents in result.files.items()]:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, "utf-8")
    except OSError as error:
        raise Failure(f"cannot use {error.filename}: {error.strerror}") from None
    if as_json:
        dropped = [one._asdict() for one in result.dropped]
        print_json({"files": sorted(result.files), "dropped": dropped, "references": result.references})
        return
    print(f"Wrote {counted(len(result.files), 'file')} to {folder}.")
    derived = Counter(one.kind for one in result.dropped if one.reason == exported.DERIVED)
    if derived:
        print("\nLeft out, since they are derived: " + ", ".join(f"{n} {kind}" for kind, n in sorted(derived.items())))
    if rows := [one for one in result.dropped if one.reason != exported.DERIVED]:
        print("\nDropped:", *aligned(rows), sep="\n  ")
    if result.references:
        print("\nThese secret references need a value:", *result.references, sep="\n  ")
    print(f"\nNext: zonemesh validate {folder}")


def schema(
    markdown: Annotated[bool, typer.Option("--markdown", help="Print the reference page instead.")] = False,
) -> None:
    """Print the JSON Schema of all kinds, for editors.

    Example: zonemesh schema > stacks/schema.json
    """
    print(reference() if markdown else json.dumps(json_schema(), indent=2) + "\n", end="")
