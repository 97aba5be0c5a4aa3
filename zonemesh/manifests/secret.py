"""The value of a secret field."""

import re
from dataclasses import dataclass, field
from typing import Literal

from pydantic_core import core_schema

from zonemesh.manifests.mistakes import is_placeholder

MASK = "[secret]"
_REFERENCE = re.compile(r"\$<(env|config|k8s):([^<>]+)>")
_KEYS = {"env": r"[A-Za-z_]\w*", "config": r"[\w.:/-]+", "k8s": r"[a-z0-9-]+/[a-z0-9.-]+/[\w.-]+"}
_BLANK = re.compile(r"<.*>")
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

    def fault_in(self, value: str) -> tuple[str, str] | None:
        """What is wrong with a value that was written or resolved for this secret, and how to mend it."""
        if value != value.strip() and "\n" not in value.strip():  # a key in PEM form ends in a line break
            return "starts or ends with a space or a line break", "remove it; `echo` and YAML's | add one"
        judged = self.generated or self.form == "clear"  # another server's password may look like anything
        # The specification's examples have <your-password>. That only fails a login, unless we set it.
        if (self.generated and _BLANK.fullmatch(value)) or (judged and is_placeholder(value)):
            return "is a placeholder or a mask, not a secret", "write $<env:NAME> or $<config:KEY>, and set that"
        if self.generated and len(value) > 255:
            return "is longer than the 255 characters that Keycloak stores", "choose a shorter one"
        return None

    def __str__(self) -> str:
        """What may be shown: everything but clear text."""
        return MASK if self.form == "clear" else self.written

    @classmethod
    def parse(cls, value: object) -> Secret:
        if isinstance(value, Secret):
            return value
        if not isinstance(value, str):
            raise ValueError("must be text or a reference such as $<env:NAME>")
        secret = cls(value.strip())  # a block scalar ends in a line break
        if secret.written.startswith("$<"):
            source, key = secret.reference or ("", "")
            if not source or not re.fullmatch(_KEYS[source], key, re.ASCII):
                raise ValueError(
                    "is not a reference that zonemesh can resolve; "
                    "write $<env:NAME>, $<config:KEY> or $<k8s:namespace/name/key>, or leave the field out"
                )
        return secret if secret.form in ("reference", "rotate") else cls(str(value))

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(
            cls.parse,
            json_schema_input_schema=core_schema.str_schema(),
            serialization=core_schema.plain_serializer_function_ser_schema(str, when_used="json"),
        )
