"""The files that manifests name: event schemas, the CA bundle and public keys."""

import posixpath
from collections.abc import Mapping, Sequence
lazy import ssl

from zonemesh.errors import Invalid
from zonemesh.manifests.api import Application
from zonemesh.manifests.base import Manifest, key_of
from zonemesh.manifests.event import EventType
from zonemesh.manifests.keys import is_pem, public_key
from zonemesh.manifests.own import Settings
from zonemesh.manifests.reader import decode, json_object
from zonemesh.manifests.source import is_hidden, team_of

_FIELDS = {EventType.kind: "specification", Settings.kind: "ca_bundle", Application.kind: "public_key"}


def attach(one: Manifest, files: Mapping[str, bytes], included: Sequence[str], texts: dict[str, str]) -> Manifest:
    """Read the file that a manifest names into `texts`, and make its path relative to the folder. Raises Invalid."""
    if one.source.schema and isinstance(one, EventType):
        texts[name := f"{one.source.file}#{one.spec.type}"] = one.source.schema
        return one.with_spec(specification=name)
    attribute = _FIELDS.get(one.kind)
    written = attribute and getattr(one.spec, attribute)
    if not attribute or not written or (isinstance(one, Application) and is_pem(written)):
        return one
    path, roots = f"spec.{key_of(attribute)}", [root for root in included if one.source.file.startswith(root)]
    beside = posixpath.dirname(one.source.file)
    # An environment may have its own copy of a shared manifest's file, such as a key.
    bases = *(f"{beside}/".removeprefix(root) for root in roots), beside, *roots, ""
    places = [posixpath.normpath(posixpath.join(base, written)) for base in bases]
    name = next((place for place in places if place in files), places[len(roots)])
    if name.startswith(("/", "../")) and not name.startswith(tuple(included)):
        raise Invalid([one.error(path, "the path leaves the environment's folder", "move the file into it")])
    if one.team and any(team_of(place) not in (None, one.team) for place in places):
        raise Invalid([one.error(path, "the path leads into another team's folder", "keep a copy in your own")])
    if one.team and name.startswith("contracts/"):  # or a team could hide a peer's snapshot by naming it
        raise Invalid([one.error(path, "contracts/ belongs to the platform", "keep the file in your own folder")])
    if one.team and is_hidden(name):
        raise Invalid([one.error(path, "a hidden file may hold secrets, and is not read", "rename it")])
    if name not in files:
        message = f"there is no file {written!r} beside this manifest or in the environment's folder"
        raise Invalid([one.error(path, message, "add it, or correct the path")])
    text = texts.get(name) or decode(name, files[name])
    try:
        if isinstance(one, Application):
            return one.with_spec(public_key=public_key(text))
        texts[name] = text
        (json_object if isinstance(one, EventType) else _check_certificates)(text)
    except ValueError as fault:
        raise Invalid([one.error(path, f"{name} {fault}", "correct the file")]) from None
    return one.with_spec(**{attribute: name})


def _check_certificates(text: str) -> None:
    if "PRIVATE KEY-----" in text:
        raise ValueError("holds a private key, where only certificates belong")
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=text.encode("ascii", "ignore").decode())
    except ssl.SSLError, ValueError:
        raise ValueError("holds no valid PEM certificate") from None
