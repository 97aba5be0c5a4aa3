"""Rehearses an environment on this computer. Only the commands know of this package."""

SANDBOX = "ZONEMESH_SANDBOX"
"""The variable that holds the sandbox's folder, in a shell that acts on one."""
