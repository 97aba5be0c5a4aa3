"""Rehearses an environment on this computer. Production code never imports this package."""
