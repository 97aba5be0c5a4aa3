"""What the servers really hold: drift, adoption and probes."""
