"""The `plugins/` folder of a Pulumi project, from which the engine starts our providers."""

PLUGINS = ("kong", "horizon", "zonemesh")

# A script, since a PulumiPlugin.yaml would start a language host beside each provider.
_SCRIPT = """\
#!/bin/sh
python="${{0%/*}}/../../venv/bin/python"
[ -x "$python" ] || python="${{PULUMI_PYTHON_CMD:-python3}}"
exec "$python" -P -m zonemesh.providers.{name} "$@"
"""

FILES = {f"plugins/{name}/pulumi-resource-{name}": _SCRIPT.format(name=name) for name in PLUGINS}
"""By path in the project. Each must be executable."""
