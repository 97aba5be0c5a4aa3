"""The SDK's generated gRPC modules, loaded without the rest of it.

The engine starts a process for each provider, one after the other, and `import pulumi` would double each start. This
saves a fifth of a preview of five zones.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import TYPE_CHECKING

__all__ = ["engine_pb2", "engine_pb2_grpc", "plugin_pb2", "provider_pb2", "provider_pb2_grpc"]

if TYPE_CHECKING:
    from pulumi.runtime.proto import engine_pb2, engine_pb2_grpc, plugin_pb2, provider_pb2, provider_pb2_grpc
else:
    _package = ModuleSpec("pulumi_protocol", None, is_package=True)
    _package.submodule_search_locations = [str(Path(find_spec("pulumi").origin).parent / "runtime" / "proto")]
    sys.modules[_package.name] = module_from_spec(_package)
    globals().update({name: import_module(f"{_package.name}.{name}") for name in __all__})
