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
        self._entries: dict[str, os.DirEntry[str]] = {}
        self._walk("", self._root)
        for prefix, place in included(self._root, settings_in(self)):
            self._walk(prefix, place)

    def _walk(self, prefix: str, place: Path | str) -> None:
        try:
            entries = list(os.scandir(place))
        except OSError as error:
            raise refusal(prefix.rstrip("/") or ".", 0, f"cannot be read: {error.strerror}") from None
        for entry in entries:
            name = prefix + entry.name
            if entry.is_file(follow_symlinks=False) or not os.path.isdir(entry):
                self._entries[name] = entry
            elif entry.name[0] != "." and (self._teams or not team_of(f"{name}/")):
                if entry.is_symlink():
                    raise refusal(name, 0, "a link to a folder is not followed; copy the files")
                self._walk(f"{name}/", entry.path)

    def __getitem__(self, name: str) -> bytes:
        if (entry := self._entries[name]).is_symlink():
            self._check_link(name, os.path.relpath(os.path.realpath(entry), self._root))
        try:
            if not entry.is_file():
                raise refusal(name, 0, "is neither a file nor a link to one; remove it")
            if entry.stat().st_size > MAX_BYTES:
                raise refusal(name, 1, TOO_LARGE)
            with open(entry, "rb", buffering=0) as file:
                return file.readall()
        except OSError as error:
            raise refusal(name, 0, f"cannot be read: {error.strerror}") from None

    def _check_link(self, name: str, target: str) -> None:
        if target.startswith("../") and target not in self._entries:
            raise refusal(name, 0, "the link leaves the environment's folder; copy the file in")
        if team_of(target) not in (None, team_of(name)):
            raise refusal(name, 0, "the link leads into a team's folder from outside it; copy the file")
        if team_of(name) and is_hidden(target):
            raise refusal(name, 0, "the link leads to a hidden file, which may hold secrets; copy the file")

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)
