"""Zones, APIs and event meshes on Keycloak and Kong, as a Pulumi program."""

__version__ = "0.2.0"
