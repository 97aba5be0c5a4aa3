"""The folders that an environment shares with others. Their files are named from its own, as `../common/...`."""

import os
import posixpath
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from zonemesh.errors import Invalid
from zonemesh.manifests.documents import convert, holds_manifests
from zonemesh.manifests.own import Settings
from zonemesh.manifests.reader import read
from zonemesh.manifests.source import Source, team_of


def settings_in(files: Mapping[str, bytes]) -> Settings | None:
    """A quick look for Settings that include something. Faults are left to the loader."""
    for name in sorted(name for name in files if not team_of(name) and holds_manifests(name)):
        with suppress(Invalid):
            if all(word in files[name].replace(b"\0", b"") for word in (b"Settings", b"include")):
                documents, _ = read(name, files[name])
                found = (one for document, outline in documents for one in convert(document, Source(name, outline)))
                if settings := next((one for one in found if isinstance(one, Settings)), None):
                    return settings
    return None


def includes(settings: Settings | None) -> Iterator[tuple[str, str]]:
    """Each included folder's prefix, such as `../common/`, with the path of its entry in Settings. Raises Invalid."""
    seen: list[str] = []
    for index, written in enumerate(settings.spec.include if settings else ()):
        assert settings
        prefix, path = f"{posixpath.normpath(written)}/", f"spec.include[{index}]"
        steps = prefix.replace("../", "").split("/")[:-1]
        if not prefix.startswith("../") or not steps:
            message = "must be a relative path to a folder outside this one, such as ../common"
        elif "teams" in steps:  # the team's files would count as the platform's
            message = "must not lead into teams/; include the folder that holds teams/"
        elif any(step.startswith(".") for step in steps):
            message = "must not be a hidden folder"
        elif any(prefix.startswith(other) or other.startswith(prefix) for other in seen):
            message = "overlaps an earlier entry; keep one"
        else:
            seen.append(prefix)
            yield prefix, path
            continue
        raise Invalid([settings.error(path, message)])


def project_of(folder: Path) -> Path:
    """How far includes may lead: the nearest folder with a Pulumi.yaml, or else the one around the environment's."""
    return next((one for one in folder.parents if (one / "Pulumi.yaml").is_file()), folder.parent)


def included(folder: Path, settings: Settings | None) -> Iterator[tuple[str, Path]]:
    """As `includes`, with each folder's place on disk. `folder` has no link in it."""
    for prefix, path in includes(settings):
        assert settings
        place = Path(os.path.normpath(folder / prefix))
        if not place.is_relative_to(project_of(folder)):
            message = f"leads out of the project, {project_of(folder)}; move the folder into it"
        elif Path(os.path.realpath(place)) != place:
            message = "a link to a folder is not followed; name the folder itself"
        elif place.is_relative_to(folder) or folder.is_relative_to(place):
            message = "overlaps the environment's own folder; name one beside it"
        else:
            if place.is_dir():
                yield prefix, place
            continue
        raise Invalid([settings.error(path, message)])
