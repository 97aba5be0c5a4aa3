"""The fourth stage: what each server must hold, which stack owns it, and what a run must refuse. It is pure."""
