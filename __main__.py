"""Deploys the manifests in `stacks/<env>` to the stack `<env>` or `<env>.<zone>`."""

import pulumi

from components import program

pulumi.run(program)
