"""Where a command acts: on the real servers, or in a shell of the sandbox on that."""

import os
import sys
from pathlib import Path

from zonemesh.sandbox import SANDBOX
lazy from zonemesh.deploy.cli import ORGANIZATION
lazy from zonemesh.deploy.workspace import Workspace
lazy from zonemesh.sandbox import rehearsal


def workspace_of(folder: Path) -> Workspace:
    if not (home := os.environ.get(SANDBOX)):
        return Workspace(folder, organization=os.environ.get(ORGANIZATION))
    workspace = rehearsal.workspace(Path(home), folder)
    print("Acting on the sandbox.", file=sys.stderr)
    return workspace
