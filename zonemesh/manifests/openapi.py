"""An OpenAPI or Swagger document, and what it adds to the exposure of its base path."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator

from zonemesh.errors import Invalid, Problem
from zonemesh.manifests.api import ApiDescription, ApiExposure
from zonemesh.manifests.base import Manifest
from zonemesh.manifests.reader import read
from zonemesh.manifests.rover import EXPORTED, Document, Expanded
from zonemesh.manifests.scalars import Deprecated
from zonemesh.manifests.source import Source
from zonemesh.manifests.values import escaped

_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")


def _base_path(url: str) -> str:
    if not (path := urlsplit(url).path.rstrip("/")).startswith("/"):
        raise ValueError("has no path; end it in the API's base path, such as /orders/v1")
    return path


class ApiSpecificationSpec(ApiDescription):
    base_path: Annotated[str, AfterValidator(_base_path)]
    deprecated: Deprecated | None = None


class ApiSpecification(Manifest):
    """The little that zonemesh takes from such a document."""

    api_version = EXPORTED
    spec: ApiSpecificationSpec


def is_openapi(document: Document) -> bool:
    return "kind" not in document and ("openapi" in document or "swagger" in document)


def _at(node: Any, *keys: str | int) -> Any:
    for key in keys:
        node = (
            node.get(key) if isinstance(node, dict) else node[0] if key == 0 and node and type(node) is list else None
        )
    return node


def _mapping(node: Any, *keys: str) -> Document:
    return found if isinstance(found := _at(node, *keys), dict) else {}


def gist(document: Document, source: Source) -> tuple[Document, Source]:
    """As an ApiSpecification. Only its address takes `${NAME}`, since descriptions are full of such signs."""
    swagger = "swagger" in document
    url = document.get("basePath") if swagger else _at(document, "servers", 0, "url")
    if isinstance(url, str):
        variables = _mapping(_at(document, "servers", 0), "variables")
        url = re.sub(
            r"(?<!\$)\{(\w+)\}", lambda use: str(_at(variables, use[1], "default") or use[0])[:255], url[:8192]
        )
    schemes = _mapping(document, "securityDefinitions") | _mapping(document, "components", "securitySchemes")
    flows = (flow for scheme in schemes.values() for flow in (scheme, _at(scheme, "flows", "clientCredentials")))
    items = _mapping(document, "paths").values()
    operations = [found for item in items for method in _METHODS if (found := _at(item, method))]
    every = operations and all(str(_at(one, "deprecated")).lower() == "true" for one in operations)
    texts = {key: _at(document, "info", key) for key in ("title", "version", "x-deprecated")}
    title, version, day = (escaped(" ".join(str(text).split())) if text else "" for text in texts.values())
    spec = {
        "basePath": url,
        "title": title,
        "version": version,
        "deprecated": "" if day.lower() == "false" else day or ("true" if every else ""),
        "scopes": sorted({escaped(scope) for flow in flows for scope in _mapping(flow, "scopes")}),
    }
    paths = {"basePath": "basePath" if swagger else "servers[0].url", "deprecated": "info.x-deprecated"}
    short = replace(source, short_form=lambda _, path: paths.get(path.removeprefix("spec."), "info"))
    return {"apiVersion": EXPORTED, "kind": "ApiSpecification", "metadata": {"name": "api"}, "spec": spec}, short


def api_specification(document: Document, source: Source) -> Expanded:
    """The Control Plane's resource holds the document itself, or else what was read from it."""
    spec = _mapping(document, "spec")
    if spec.keys() & {"basepath", "basePath"}:
        kept = {key: spec.get(key) for key in ("title", "version", "deprecated")}
        path, scopes = spec.get("basepath") or spec.get("basePath"), spec.get("scopes") or spec.get("oauth2Scopes")
        yield document | {"spec": {"basePath": path, "scopes": scopes, **kept}}, source
    else:
        try:
            held = _at(read(source.file, str(spec.get("specification")).encode())[0], 0)
        except Invalid:
            held = None
        if held and isinstance(held[0], dict) and is_openapi(held[0]):
            yield gist(held[0], source)[0], replace(source, short_form=lambda *_: "spec.specification")
        else:
            yield source.error("spec.specification", "holds no OpenAPI or Swagger document; put one here")


def describe(objects: list[Manifest]) -> Iterator[Manifest | Problem]:
    """The objects, each exposure with what its own team's document says."""
    documents: dict[tuple[str | None, str], ApiSpecification] = {}
    for one in objects:
        if type(one) is ApiSpecification:
            first = documents.setdefault((one.team, one.spec.base_path), one)
            if first is not one:
                yield one.error("spec.basePath", f"{first.source.file} describes {one.spec.base_path} too", "keep one")
    unused = dict(documents)
    for one in objects:
        if documents and isinstance(one, ApiExposure):
            key = one.team, one.spec.api_base_path.rstrip("/")
            if document := documents.get(key):
                unused.pop(key, None)
                fields = document.spec.model_dump(include={"title", "version", "scopes"})
                day = one.spec.deprecated or document.spec.deprecated
                one = one.with_spec(described=ApiDescription.model_construct(**fields), deprecated=day)
        yield one
    for (team, path), document in unused.items():
        message = f"has no effect, since nothing {f'in teams/{team}/' if team else 'outside teams/'} exposes {path}"
        yield document.warning("spec.basePath", message, "move the file beside that exposure, or correct the path")
