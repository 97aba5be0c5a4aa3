"""An environment's files on disk."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from zonemesh.manifests.includes import included, settings_in
from zonemesh.manifests.reader import MAX_BYTES, TOO_LARGE, refusal
from zonemesh.manifests.source import is_hidden, team_of


class Folder(Mapping[str, bytes]):
    """The files of a folder and of those that it includes, by their relative paths. Nothing else can be read."""

    def __init__(self, root: Path, teams: bool = True) -> None:
        """Without `teams`, only the platform's files."""
        self._root, self._teams = Path(os.path.realpath(root)), teams
        self._names: dict[str, None] = {}
        self._walk("", self._root)
        for prefix, place in included(self._root, settings_in(self)):
            self._walk(prefix, place)

    def _walk(self, start: str, place: Path) -> None:
        for parent, folders, files in os.walk(place, onerror=self._unreadable):
            prefix = start + f"{parent}/".removeprefix(f"{place}/")
            folders[:] = [one for one in folders if one[0] != "." and (self._teams or not team_of(f"{prefix}{one}/"))]
            for name in folders:
                if os.path.islink(os.path.join(parent, name)):
                    raise refusal(prefix + name, 0, "a link to a folder is not followed; copy the files")
            self._names.update(dict.fromkeys(prefix + name for name in files))

    def _unreadable(self, error: OSError) -> None:
        raise refusal(os.path.relpath(error.filename, self._root), 0, f"cannot be read: {error.strerror}")

    def __getitem__(self, name: str) -> bytes:
        if name not in self._names:
            raise KeyError(name)
        path = f"{self._root}/{name}"
        if os.path.islink(path):
            target = os.path.relpath(os.path.realpath(path), self._root)
            if target.startswith("../") and target not in self._names:
                raise refusal(name, 0, "the link leaves the environment's folder; copy the file in")
            if team_of(target) not in (None, team_of(name)):
                raise refusal(name, 0, "the link leads into a team's folder from outside it; copy the file")
            if team_of(name) and is_hidden(target):
                raise refusal(name, 0, "the link leads to a hidden file, which may hold secrets; copy the file")
        if not os.path.isfile(path):
            raise refusal(name, 0, "is neither a file nor a link to one; remove it")
        if os.path.getsize(path) > MAX_BYTES:
            raise refusal(name, 1, TOO_LARGE)
        try:
            with open(path, "rb", buffering=0) as file:
                return file.readall()
        except OSError as error:
            raise refusal(name, 0, f"cannot be read: {error.strerror}") from None

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
