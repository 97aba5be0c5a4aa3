"""The project that `zonemesh init` writes: `template/`, and the files that it shares with this repository."""

import json
import re
from importlib.metadata import distribution
from pathlib import Path

from zonemesh import __version__
from zonemesh.errors import Failure
from zonemesh.manifests.schema import json_schema
from zonemesh.providers import launchers

_HERE = Path(__file__).parent
_SHARED = _HERE / "shared" if (_HERE / "shared").is_dir() else _HERE.parents[1]
"""The wheel carries copies. A checkout has the originals."""
_OPTIONAL = ("README.md", ".gitignore")
"""A fresh repository often has these already, and they stay."""


def requirement() -> str:
    """What installs zonemesh from where this copy came from."""
    origin = json.loads(distribution("zonemesh").read_text("direct_url.json") or "{}")
    if not origin:
        return f"zonemesh[sandbox]=={__version__}"
    url = origin["url"]
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    if subdirectory := origin.get("subdirectory"):
        url += f"#subdirectory={subdirectory}"
    return f"zonemesh[sandbox] @ {url}"


def files(name: str) -> dict[str, str]:
    """A project's files by their paths."""
    template = _HERE / "template"
    shared = [_SHARED / path for path in ("Pulumi.yaml", "__main__.py", ".gitignore", ".python-version")]
    shared += (path for path in _SHARED.glob(".github/workflows/*.yml") if path.name != "ci.yml")  # that one tests us
    texts = {path.relative_to(_SHARED).as_posix(): path.read_text("utf-8") for path in shared}
    for path in filter(Path.is_file, template.rglob("*")):
        # Python files carry a second suffix here, so that no tool takes them for ours.
        texts[path.relative_to(template).as_posix().removesuffix(".in")] = path.read_text("utf-8")
    texts["Pulumi.yaml"] = re.sub("(?m)^name: .*", f'name: "{name}"', texts["Pulumi.yaml"])
    texts["requirements.txt"] = f"{requirement()}\npytest\n"
    texts["stacks/schema.json"] = json.dumps(json_schema(), indent=2) + "\n"
    return texts | launchers.FILES


def write(folder: Path) -> int:
    """Returns how many files it wrote."""
    name = re.sub("[^a-z0-9]+", "-", folder.resolve().name.lower())[:100].strip("-") or "platform"
    try:
        texts = {path: text for path, text in files(name).items() if path not in _OPTIONAL or not _taken(folder / path)}
        if taken := sorted(path for path in texts if _taken(folder / path)):
            raise Failure(f"{folder.absolute()} already has {', '.join(taken)}; nothing was written. Name a new folder")
        for path, text in texts.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text, "utf-8")
        for path in launchers.FILES:
            (folder / path).chmod(0o755)
    except OSError as error:
        raise Failure(f"cannot write {error.filename}: {error.strerror}") from None
    return len(texts)


def _taken(path: Path) -> bool:
    return path.exists() or path.is_symlink()
