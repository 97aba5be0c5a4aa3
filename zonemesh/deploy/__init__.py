"""Stacks, their state and secrets, and runs of the Pulumi CLI."""
