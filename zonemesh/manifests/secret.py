"""The value of a secret field."""

import re
from dataclasses import dataclass, field
from typing import Literal

MASK = "[secret]"
_REFERENCE = re.compile(r"\$<(env|config|k8s):([^<>]+)>")
_ROTATE = re.compile(r"rotate(:.+)?", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Secret:
    """What the user wrote in a secret field, and the path under which its value is kept."""

    written: str = field(default="", repr=False)
    path: str = ""
    generated: bool = False
    """We choose the value when none is written. Otherwise it belongs to a server that already exists."""

    @property
    def form(self) -> Literal["empty", "rotate", "reference", "clear"]:
        if not self.written:
            return "empty"
        if _ROTATE.fullmatch(self.written):
            return "rotate"
        return "reference" if self.reference else "clear"

    @property
    def reference(self) -> tuple[str, str] | None:
        """The source (`env`, `config` or `k8s`) and the key in it."""
        match = _REFERENCE.fullmatch(self.written)
        return (match[1], match[2]) if match else None

    def __str__(self) -> str:
        """What may be shown: everything but clear text."""
        return MASK if self.form == "clear" else self.written
