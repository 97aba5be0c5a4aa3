"""The manifests that a plan starts from: a folder, or a git revision of the one being planned."""

import posixpath
import subprocess
from pathlib import Path

from zonemesh import manifests as m
from zonemesh.errors import Failure
from zonemesh.manifests.includes import includes, settings_in


def base_of(folder: Path, base: str, parsed: m.Parsed) -> m.Manifests | None:
    """None where the base has no manifests. Raises Invalid where they are faulty."""
    if Path(base).is_dir():
        return m.load(base, parsed) if any(Path(base).rglob("*.y*ml")) else None
    files = _files(folder, base, ".")
    for prefix, _ in includes(settings_in(files)):
        files |= _files(folder, base, prefix)
    return m.parse(files, parsed) if any(name.endswith((".yaml", ".yml")) for name in files) else None


def _git(folder: Path, *arguments: str, given: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(["git", *arguments], cwd=folder, input=given, capture_output=True, check=False)
    except FileNotFoundError:
        raise Failure("git is not installed; install it, or give --base a folder") from None


def _output(folder: Path, *arguments: str, given: bytes = b"") -> bytes:
    done = _git(folder, *arguments, given=given)
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
        raise Failure(f"cannot read the base of {folder} from git: {reason}; give --base a folder instead")
    return done.stdout


def _files(folder: Path, revision: str, below: str) -> dict[str, bytes]:
    """By their paths from `folder`, as `below` is."""
    prefix = _output(folder, "rev-parse", "--show-prefix").removesuffix(b"\n")
    tree = _git(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{tree}}").stdout.strip()
    if not tree:
        if revision == "HEAD":  # nothing is committed yet
            return {}
        raise Failure(f"--base {revision} is neither a folder nor a git revision; in a shallow clone, fetch it first")
    wanted: dict[str, bytes] = {}
    for entry in filter(None, _output(folder, "ls-tree", "-r", "-z", tree.decode(), "--", below).split(b"\0")):
        about, _, path = entry.partition(b"\t")
        mode, kind, blob = about.split()
        if kind == b"blob" and b"\n" not in path:
            wanted[path.decode(errors="surrogateescape")] = (
                b"%s:%s" % (tree, posixpath.normpath(prefix + path)) if mode == b"120000" else blob
            )
    contents = _output(
        folder, "cat-file", "--batch", "--follow-symlinks", given=b"".join(w + b"\n" for w in wanted.values())
    )
    files, at = {}, 0
    for name in wanted:
        start = contents.index(b"\n", at) + 1
        *about_it, size = contents[at:start].split()
        if not size.isdigit():
            raise Failure(f"git lacks {name} of {revision}; fetch that revision in full")
        at = start + int(size) + 1
        if about_it[-1] == b"blob":  # and not a link that leads nowhere
            files[name] = contents[start : at - 1]
    return files
