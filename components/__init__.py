"""The ComponentResources, and the program that deploys a folder of manifests with them."""

from zonemesh.desired.plans import Mesh

from .environment import Environment, EnvironmentArgs
from .event_config import EventConfig, EventConfigArgs
from .program import prepare, program
from .secrets import Secrets
from .servers import KeycloakAccess, KongAccess
from .workloads import Workloads, WorkloadsArgs
from .zone import Zone, ZoneArgs

__all__ = [
    "Environment",
    "EnvironmentArgs",
    "EventConfig",
    "EventConfigArgs",
    "KeycloakAccess",
    "KongAccess",
    "Mesh",
    "Secrets",
    "Workloads",
    "WorkloadsArgs",
    "Zone",
    "ZoneArgs",
    "prepare",
    "program",
]
