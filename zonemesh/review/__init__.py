"""Offline views of an estate: render, plan, trace, graph and status."""
