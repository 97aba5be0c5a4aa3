"""The value of a secret field."""

import re
from dataclasses import dataclass, field
from typing import Literal

from pydantic_core import core_schema

MASK = "[secret]"
_REFERENCE = re.compile(r"\$<(env|config|k8s):([^<>]+)>")
_KEYS = {"env": r"[A-Za-z_]\w*", "config": r"[\w.:/-]+", "k8s": r"[a-z0-9-]+/[a-z0-9.-]+/[\w.-]+"}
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

    @classmethod
    def parse(cls, value: object) -> Secret:
        if isinstance(value, Secret):
            return value
        if not isinstance(value, str):
            raise ValueError("must be text or a reference such as $<env:NAME>")
        secret = cls(str(value))
        if value.lstrip().startswith("$<"):
            source, key = secret.reference or ("", "")
            if not source or not re.fullmatch(_KEYS[source], key, re.ASCII):
                raise ValueError(
                    "is not a reference that zonemesh can resolve; "
                    "write $<env:NAME>, $<config:KEY> or $<k8s:namespace/name/key>, or leave the field out"
                )
        return secret

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(
            cls.parse,
            json_schema_input_schema=core_schema.str_schema(),
            serialization=core_schema.plain_serializer_function_ser_schema(str, when_used="json"),
        )
