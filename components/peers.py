"""Other stacks, read through stack references."""

import asyncio
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pulumi

from zonemesh.operate.state import REFERENCE, State


async def outputs_of(project: Path, state: State, stacks: list[str]) -> Mapping[str, Mapping[str, Any]]:
    """The contracts that each stack exports. A stack that was never seen and does not exist is left out."""

    def exists(stack: str) -> bool:
        # A reference to a missing stack ends the run. That is right only for a peer that we have read before.
        return bool(state.get(REFERENCE, stack) or State.find(project, stack))

    found = await asyncio.gather(*(asyncio.to_thread(exists, stack) for stack in stacks))
    references = {stack: pulumi.StackReference(stack) for stack, there in zip(stacks, found, strict=True) if there}
    texts = {stack: json.dumps((await r.get_output_details("contracts")).value) for stack, r in references.items()}
    return {stack: {"contracts": json.loads(text, parse_float=_number)} for stack, text in texts.items()}


def _number(text: str) -> float:
    """A reference gives 1 as 1.0, whose digest would differ from that of the state's own 1."""
    return int(number) if (number := float(text)).is_integer() else number
