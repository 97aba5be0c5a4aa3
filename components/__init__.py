"""The ComponentResources."""
