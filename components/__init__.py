"""The ComponentResources, and the program that deploys a folder of manifests with them."""

from .environment import Environment, EnvironmentArgs
from .parts import ApiExposure, Application, Consumer, EventConfig, EventExposure, Route, Zone
from .program import prepare, program

__all__ = [
    "ApiExposure",
    "Application",
    "Consumer",
    "Environment",
    "EnvironmentArgs",
    "EventConfig",
    "EventExposure",
    "Route",
    "Zone",
    "prepare",
    "program",
]
