"""Serves plain Python classes as a Pulumi resource plugin.

This speaks the engine's gRPC protocol itself, because `pulumi.provider.experimental` appends a traceback to every
error, cannot return an unknown, and hides a resource's old inputs.
"""

import json
import os
import signal
import sys
import traceback
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial, wraps
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import grpc
from google.protobuf.any_pb2 import Any as Detail
from google.protobuf.empty_pb2 import Empty
from google.protobuf.struct_pb2 import Struct
lazy from google.rpc.status_pb2 import Status  # type: ignore[import-untyped]

from zonemesh.errors import Failure
from zonemesh.hosts import LOOPBACK
from zonemesh.providers.protocol import engine_pb2, engine_pb2_grpc, plugin_pb2, provider_pb2_grpc
from zonemesh.providers.protocol import provider_pb2 as proto
from zonemesh.providers.resource import UNKNOWN, Partial, Props, Resource, changed_keys

_SIGNATURE, _SECRET = "4dabf18193072939515e22adb298388d", "1b47061264138c4ac30d75fd1eb44270"
_UNKNOWNS = {  # The engine has one marker per type: string, bool, number, list, object.
    UNKNOWN,
    "1c4a061d-8072-4f0a-a4cb-0ff528b18fe7",
    "3eeb2bf0-c639-47a8-9e75-3b44932eb421",
    "6a19a0b0-7e62-4c92-b797-7f8e31da9cc2",
    "dd056dcd-154b-4c76-9bd3-c8f88648b5ff",
}
_MESSAGE_LIMIT = 400 << 20
_ABOUT = "pulumi-plugin.json"

Configure = Callable[[Props], Mapping[str, Resource]]


def _decode(struct: Struct) -> Props:
    props = Props()

    def plain(value: Any, key: str) -> Any:
        kind = value.WhichOneof("kind")
        if kind == "string_value":
            return UNKNOWN if value.string_value in _UNKNOWNS else value.string_value
        if kind == "number_value":
            return int(value.number_value) if value.number_value.is_integer() else value.number_value
        if kind == "list_value":
            return [plain(item, key) for item in value.list_value.values]
        if kind == "struct_value":
            fields = value.struct_value.fields
            if _SIGNATURE in fields and fields[_SIGNATURE].string_value == _SECRET:
                props.secret.add(key)
                return plain(fields["value"], key)
            return {name: plain(item, key) for name, item in fields.items()}
        return value.bool_value if kind == "bool_value" else None

    props.update((key, plain(value, key)) for key, value in struct.fields.items() if key != "__internal")
    return props


def _encode(values: Mapping[str, Any], *secret: Iterable[str]) -> Struct:
    hidden = set[str]().union(*secret, getattr(values, "secret", ()))
    struct = Struct()
    struct.update({k: {_SIGNATURE: _SECRET, "value": v} if k in hidden else v for k, v in values.items()})
    return struct


def _reported(call: Callable[[Any, Any], Any]) -> Callable[[Any, Any, Any], Any]:
    """A Failure becomes its message. Of any other error only the place is told, as its text could hold a secret."""

    @wraps(call)
    def method(self: Any, request: Any, context: Any) -> Any:
        try:
            return call(self, request)
        except Failure as failure:
            message = str(failure)
            if isinstance(failure, Partial):
                request.news.update(failure.instead)
                context.set_trailing_metadata([("grpc-status-details-bin", _partly_done(request, message))])
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            message = f"a bug in zonemesh: {type(error).__name__} at {place.filename}:{place.lineno}"
        return context.abort(grpc.StatusCode.UNKNOWN, message)

    return method


def _path(steps: Iterable[str]) -> str:
    return "".join(f"[{json.dumps(step, ensure_ascii=False)}]" for step in steps)


def _partly_done(request: Any, message: str) -> bytes:
    detail = Detail()
    detail.Pack(
        proto.ErrorResourceInitFailed(id=request.id, properties=request.olds, inputs=request.news, reasons=[message])
    )
    return bytes(Status(code=grpc.StatusCode.UNKNOWN.value[0], message=message, details=[detail]).SerializeToString())


@dataclass
class _Plugin:
    configure: Configure
    previews: bool
    sdk: str
    replaces: Collection[str]
    types: Mapping[str, Resource] | None = None

    def _type(self, request: Any) -> Resource:
        token = request.urn.split("::")[2].rpartition("$")[2]
        if not self.types or token not in self.types:
            raise Failure(f"this plugin does not serve {token}")
        return self.types[token]

    def _props(self, request: Any, struct: Struct) -> Props:
        props = _decode(struct)
        props.warn = partial(self._warn, request.urn)
        return props

    def _warn(self, urn: str, message: str) -> None:
        self._engine.Log(engine_pb2.LogRequest(severity=engine_pb2.WARNING, message=message, urn=urn))

    @cached_property
    def _engine(self) -> Any:
        """Its address comes after the options that it starts a plugin with."""
        return engine_pb2_grpc.EngineStub(grpc.insecure_channel(sys.argv[-1], [("grpc.enable_http_proxy", 0)]))

    def __getattr__(self, name: str) -> Any:
        """The engine has a default for the rest."""
        return lambda request, context: context.abort(grpc.StatusCode.UNIMPLEMENTED, f"{name} is not implemented")

    def DiffConfig(self, request: Any, context: Any) -> Any:
        olds, news = _decode(request.olds), _decode(request.news)
        changed = sorted(changed_keys(olds, news))
        replaces = [key for key in self.replaces if key in changed and key in olds and key in news]
        changes = proto.DiffResponse.DIFF_SOME if changed else proto.DiffResponse.DIFF_NONE
        return proto.DiffResponse(changes=changes, diffs=changed, replaces=replaces)

    def GetPluginInfo(self, request: Any, context: Any) -> Any:
        if not self.sdk:
            return plugin_pb2.PluginInfo()
        spec: Any = find_spec(self.sdk)  # Importing it, or asking for its metadata, would slow every start.
        return plugin_pb2.PluginInfo(version=json.loads(Path(spec.origin).with_name(_ABOUT).read_bytes())["version"])

    @_reported
    def Configure(self, request: Any) -> Any:
        self.types = self.configure(_decode(request.args))
        return proto.ConfigureResponse(acceptSecrets=True, supportsPreview=self.previews)

    @_reported
    def Check(self, request: Any) -> Any:
        news = _decode(request.news)
        checked = self._type(request).check(_decode(request.olds), news)
        return proto.CheckResponse(inputs=request.news if checked is None else _encode(checked, news.secret))

    @_reported
    def Diff(self, request: Any) -> Any:
        resource = self._type(request)
        found = resource.diff(_decode(request.olds), _decode(request.old_inputs), self._props(request, request.news))
        if isinstance(found, Mapping):
            # Without any path, Pulumi would print all inputs.
            shown = {path or ("drift",): proto.PropertyDiff.Kind.Value(kind) for path, kind in found.items()}
            return proto.DiffResponse(
                changes=proto.DiffResponse.DIFF_SOME if found else proto.DiffResponse.DIFF_NONE,
                diffs=sorted({path[0] for path in shown}),
                detailedDiff={
                    _path(path): proto.PropertyDiff(kind=kind, inputDiff=True) for path, kind in shown.items()
                },
                hasDetailedDiff=True,
            )
        changed = sorted(found)
        replaces = [key for key in changed if key in resource.replaces]
        return proto.DiffResponse(
            changes=proto.DiffResponse.DIFF_SOME if changed else proto.DiffResponse.DIFF_NONE,
            diffs=changed,
            replaces=replaces,
            deleteBeforeReplace=bool(replaces) and resource.delete_first,
        )

    @_reported
    def Create(self, request: Any) -> Any:
        resource, news = self._type(request), self._props(request, request.properties)
        id, outputs = ("", resource.preview(None, news)) if request.preview else resource.create(news)
        return proto.CreateResponse(id=id, properties=_encode(outputs, news.secret, resource.secret))

    @_reported
    def Read(self, request: Any) -> Any:
        resource, olds, inputs = self._type(request), _decode(request.properties), self._props(request, request.inputs)
        found = resource.read(request.id, olds, inputs)
        if found is None:
            return proto.ReadResponse()
        return proto.ReadResponse(
            id=found[0].get("id", request.id),
            properties=_encode(found[0], olds.secret, inputs.secret, resource.secret),
            inputs=_encode(found[1], inputs.secret, resource.secret),
        )

    @_reported
    def Update(self, request: Any) -> Any:
        resource, olds, news = self._type(request), _decode(request.olds), self._props(request, request.news)
        olds.before = _decode(request.old_inputs)
        outputs = resource.preview(olds, news) if request.preview else resource.update(request.id, olds, news)
        return proto.UpdateResponse(properties=_encode(outputs, news.secret, resource.secret))

    @_reported
    def Delete(self, request: Any) -> Any:
        olds = _decode(request.properties)
        olds.before = _decode(request.old_inputs)
        self._type(request).delete(request.id, olds)
        return Empty()


def serve(configure: Configure, *, previews: bool = False, sdk: str = "", replaces: Collection[str] = ()) -> None:
    """Run a plugin until the engine ends.

    `configure` turns the provider's inputs into its resources by type token. It must call no server, since previews
    need none. With `previews`, the engine asks `Resource.preview` for outputs, at the price of one more call each.
    `sdk` is the package whose resources it serves, and whose version it reports. Changing a provider
    input in `replaces` replaces the provider and its resources.
    """
    engine = os.getppid()
    # Ctrl-C does not reach a plugin. This is how newer engines end one, and they would wait 5 s for each.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    options = [("grpc.max_receive_message_length", _MESSAGE_LIMIT), ("grpc.max_send_message_length", _MESSAGE_LIMIT)]
    server = grpc.server(ThreadPoolExecutor(256), options=options)
    provider_pb2_grpc.add_ResourceProviderServicer_to_server(_Plugin(configure, previews, sdk, replaces), server)  # type: ignore[arg-type]
    port = server.add_insecure_port(f"{LOOPBACK}:0")
    server.start()
    print(port, flush=True)
    while os.getppid() == engine:
        server.wait_for_termination(0.1)
    os._exit(1)  # The engine was killed. A write that still waits must not land in the middle of the next run.
