"""Moves clear-text secrets from the manifests into Pulumi's encrypted config."""

import codecs
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import yaml

from zonemesh import manifests as m
from zonemesh.deploy.secrets import Stores
from zonemesh.errors import Failure
from zonemesh.manifests.reader import decode
from zonemesh.manifests.secret import MASK

Field = tuple[m.Manifest, str, m.Secret]


def onboard(stores: Stores) -> Iterator[str]:
    """Yields the path of each secret. A file is rewritten, in those places only, once its secrets are stored."""
    by_file: dict[str, list[Field]] = {}
    for manifest in stores.estate.manifests.all:
        for path, secret in () if manifest.remote else manifest.secrets():
            if secret.form == "clear" and secret.written != MASK:
                by_file.setdefault(manifest.source.file, []).append((manifest, path, secret))
    files = {name: (stores.workspace.folder / name).read_bytes() for name in by_file}
    edits = {name: with_references(name, decode(name, files[name]), fields) for name, fields in by_file.items()}
    for name, (text, keys) in sorted(edits.items()):
        for secret, key in keys.items():
            for store in stores.holding(secret):
                store.set(key, secret.written)
                if store.config(key) != secret.written:
                    raise Failure(f"Pulumi's config does not hold {secret.path} exactly, so {name} stays as it is")
        (stores.workspace.folder / name).write_bytes(_encoded_like(files[name], text))
        yield from (secret.path for secret in keys)


def with_references(name: str, text: str, fields: Sequence[Field]) -> tuple[str, dict[m.Secret, str]]:
    """The new text of a file, and the config key of each secret. Fields that are aliases of one value share a key."""
    try:
        documents = list(yaml.compose_all(text, yaml.SafeLoader))
    except yaml.YAMLError:  # its text would quote the file
        raise Failure(f"{name} cannot be rewritten safely: replace its tabs with spaces") from None
    before = json.dumps(list(yaml.load_all(text, yaml.BaseLoader)))
    scalars: list[Any] = [token for token in yaml.scan(text) if isinstance(token, yaml.ScalarToken)]
    starts = {token.end_mark.index: token.start_mark.index for token in scalars}
    spans: dict[int, str] = {}
    keys = {}
    for manifest, path, secret in fields:
        line = manifest.source.line("kind") - 1
        node = next(document for document in reversed(documents) if document.start_mark.line <= line)
        for step in (*manifest.source.within, *re.findall(r"[^.\[\]]+", manifest.source.written(path))):
            node = _child(node, str(step))
        if "${" in node.value or manifest.source.included:
            cause = "is shared by several environments" if manifest.source.included else "takes its value from `values`"
            raise Failure(
                f"{name}: {path} {cause}: store it with `pulumi config set --secret`, and write the reference"
            )
        keys[secret] = spans.setdefault(node.end_mark.index, secret.path)
    for end, key in sorted(spans.items(), reverse=True):
        start = starts[end]
        text = f'{text[:start]}"$<config:{key}>"{text[start + len(text[start:end].rstrip()) :]}'
    after = json.dumps(list(yaml.load_all(text, yaml.BaseLoader)))
    for key, uses in Counter(keys.values()).items():
        if after.count(f"$<config:{key}>") - before.count(f"$<config:{key}>") > uses:
            raise Failure(f"{name}: an alias also uses the value of {key} where no secret belongs: write it out there")
    return text, keys


def _child(node: yaml.Node, step: str) -> yaml.Node:
    if isinstance(node, yaml.MappingNode):
        yaml.constructor.SafeConstructor().flatten_mapping(node)  # merge keys come first, and so lose
        return next(value for key, value in reversed(node.value) if key.value == step)  # type: ignore[no-any-return]
    return node.value[int(step)]  # type: ignore[no-any-return]


def _encoded_like(old: bytes, text: str) -> bytes:
    """Keeps line endings and a byte order mark. UTF-16, which git cannot compare, becomes UTF-8."""
    text = text.replace("\n", "\r\n") if b"\r\n" in old else text
    return text.encode("utf-8-sig" if old.startswith(codecs.BOM_UTF8) else "utf-8")
