"""What all kinds share: strict frozen models, rules, references, and the paths of secrets.

The docstring under a field is its entry in the reference page and in the JSON Schema.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, InstanceOf, ValidationInfo, model_validator
from pydantic.json_schema import SkipJsonSchema

from zonemesh.errors import Problem
from zonemesh.manifests.mistakes import ON_RECORD
from zonemesh.manifests.scalars import ObjectName, Text
from zonemesh.manifests.secret import Secret
from zonemesh.manifests.source import Location, Source, path_of, team_of

ENVIRONMENT_LABEL = "cp.ei.telekom.de/environment"
APPLICATION_LABEL = "cp.ei.telekom.de/application"

FieldFault = tuple[str, str, str]
"""The field's path from the model that yields it, what is wrong, and how to mend it."""
Faults = Iterator[FieldFault]


@lru_cache(maxsize=1024)
def key_of(attribute: str) -> str:
    """A field's key in YAML."""
    first, *rest = attribute.split("_")
    return first + "".join(word.upper() if word in ("tls", "idp") else word.capitalize() for word in rest)


def _choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return [choice for choice in get_args(annotation) if isinstance(choice, str)]
    return [choice for part in get_args(annotation) for choice in _choices(part)]


def _in_any_case(choices: list[str]) -> BeforeValidator:
    """`FourEyes` may be written `foureyes`, `FOUR_EYES` or `four-eyes`."""

    @lru_cache(maxsize=64)
    def folded(word: str) -> str:
        return word.lower().replace("_", "").replace("-", "")

    known = {folded(choice): choice for choice in choices}
    return BeforeValidator(lambda word: known.get(folded(word), word) if isinstance(word, str) else word)


class Model(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        alias_generator=key_of,
        populate_by_name=True,
        hide_input_in_errors=True,
        defer_build=True,  # a command pays only for the kinds that it meets
    )

    @classmethod
    def __pydantic_init_subclass__(cls, **_: Any) -> None:
        for field in cls.model_fields.values():
            if choices := _choices(field.annotation):
                field.metadata = [*field.metadata, _in_any_case(choices)]

    if not TYPE_CHECKING:  # pydantic's plugin for mypy gives each model a typed one

        @classmethod
        def model_construct(cls, **values):
            """By attribute name. Much faster than pydantic's, since frozen models can share what is equal."""
            made = cls.__new__(cls)
            made.__setstate__(_state(*values) | {"__dict__": _defaults(cls) | values})
            return made

    def but(self, **changes: object) -> Self:
        """A copy with some fields changed, unchecked."""
        return self.model_copy(update=changes)

    def document(self) -> dict[str, Any]:
        """The JSON in manifest shape. Clear-text secrets are masked."""
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


@cache
def _state(*given: str) -> dict[str, Any]:
    """Pydantic's bookkeeping for a model in which these fields were set. A copy of the model gets its own."""
    return {"__pydantic_fields_set__": set(given), "__pydantic_extra__": None, "__pydantic_private__": None}


@cache
def _defaults(model: type[Model]) -> dict[str, Any]:
    """Every field's default, in the order of the fields. A required field has `PydanticUndefined`."""
    return {name: field.get_default(call_default_factory=True) for name, field in model.model_fields.items()}


class Broken(ValueError):
    def __init__(self, faults: list[FieldFault]) -> None:
        self.faults = faults
        super().__init__("\n".join(f"{path}: {message}; {fix}" for path, message, fix in faults))


class Checked(Model):
    """A model with rules between its fields. They run once each field is valid."""

    def rules(self) -> Faults:
        yield from ()

    @model_validator(mode="after")
    def _obey(self) -> Self:
        if faults := list(self.rules()):
            raise Broken(faults)
        return self


def repeated(path: str, values: Iterable[Hashable]) -> Faults:
    """`path` has `{}` for the position in the list."""
    seen = set()
    for index, value in enumerate(values):
        if value in seen:
            yield path.format(index), f"{value!r} is listed twice", "remove or rename one"
        seen.add(value)


def exactly_one(**given: object) -> Faults:
    if (count := sum(map(bool, given.values()))) != 1:
        keys = " and ".join(map(key_of, given))
        yield "", f"needs exactly one of {keys}", "keep only one" if count else "add one"


def unwrap(annotation: Any) -> Iterator[type]:
    """The classes in a field's type."""
    if isinstance(annotation, type):
        yield annotation
    for argument in get_args(annotation):
        yield from unwrap(argument)


@cache
def _secret_fields(model: type[Model]) -> tuple[str, ...]:
    """The fields that are secrets or have some inside."""
    return tuple(
        name
        for name, field in model.model_fields.items()
        if any(
            kind is Secret or (issubclass(kind, Model) and _secret_fields(kind)) for kind in unwrap(field.annotation)
        )
    )


def map_secrets(value: Any, change: Callable[[Location, Secret], Secret], location: Location = ()) -> Any:
    """A model with each of its secrets changed. The parts in which nothing changes are shared."""
    if isinstance(value, Secret):
        return change(location, value)
    if isinstance(value, tuple):
        items = tuple(map_secrets(item, change, (*location, index)) for index, item in enumerate(value))
        return value if all(new is old for new, old in zip(items, value, strict=True)) else items
    changes = {}
    for name in _secret_fields(value.__class__):
        old = getattr(value, name)
        if old is not None and (new := map_secrets(old, change, (*location, key_of(name)))) is not old:
            changes[name] = new
    return value.but(**changes) if changes else value


class ObjectRef(Model):
    """A reference to another object."""

    name: Text
    """Its `metadata.name`."""
    namespace: Text | None = None
    """Needed only to tell objects of one name apart."""
    uid: str | None = Field(default=None, exclude=True)
    """Ignored. Kubernetes exports have it."""


class Metadata(Model):
    """An object's identity. Annotations and what a Kubernetes server adds are ignored."""

    name: ObjectName
    """Unique among the objects of its kind and namespace."""
    namespace: ObjectName | None = None
    """Tells objects of one name apart. Left out, every reference to the name fits."""
    labels: dict[str, str] = Field(default_factory=dict)
    """`cp.ei.telekom.de/environment`, if given, names the folder's Environment."""


class Manifest(Checked):
    """One object of an environment."""

    api_version: ClassVar[str]
    kind: ClassVar[str]
    metadata: Metadata
    spec: Model
    source: Annotated[SkipJsonSchema[InstanceOf[Source]], Field(exclude=True, repr=False)] = Source()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.kind = cls.__name__

    @classmethod
    def model_validate(cls, obj: Any, **options: Any) -> Self:
        source = obj.get("source") if isinstance(obj, dict) else None
        if cls.__name__ == "Approval" or (isinstance(source, Source) and source.remote):
            options["context"] = ON_RECORD
        return super().model_validate(obj, **options)

    def __hash__(self) -> int:
        return hash((self.kind, self.metadata.name, self.metadata.namespace))

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def team(self) -> str | None:
        """The team in whose folder it is written."""
        return team_of(self.source.file)

    @property
    def remote(self) -> str | None:
        """The zone whose contract it came from."""
        return self.source.remote

    def error(self, path: str, message: str, fix: str = "") -> Problem:
        return self._problem("error", path, message, fix)

    def warning(self, path: str, message: str, fix: str = "") -> Problem:
        return self._problem("warning", path, message, fix)

    def _problem(self, severity: Literal["error", "warning"], path: str, message: str, fix: str) -> Problem:
        text = f"{message}; {fix}" if fix else message
        if self.source.outline is None:  # no line leads to the object, so name it
            text = f"{self.kind} {self.name}: {text}"
        return Problem(severity, self.source.file, self.source.line(path), self.source.written(path), text, self)

    def doubts(self) -> Faults:
        """What is allowed but has no effect, or not the one that its author will expect."""
        yield from ()

    def document(self) -> dict[str, Any]:
        document = {"apiVersion": self.api_version, "kind": self.kind, **super().document()}
        if not self.metadata.labels:
            del document["metadata"]["labels"]
        return document

    def secrets(self) -> Iterator[tuple[str, Secret]]:
        """Each secret field, written or not, with its field path."""
        found: list[tuple[str, Secret]] = []

        def note(location: Location, secret: Secret) -> Secret:
            found.append((path_of(location), secret))
            return secret

        map_secrets(self.spec, note, ("spec",))
        return iter(found)

    def with_spec(self, **changes: object) -> Self:
        return self.but(spec=self.spec.but(**changes))

    def with_secrets(self, change: Callable[[Secret], Secret]) -> Self:
        return self.but(spec=map_secrets(self.spec, lambda _, secret: change(secret)))

    def _place(self, location: Location, secret: Secret) -> Secret:
        """Give a secret the path under which it is kept. `location` starts below `spec`."""
        steps = (f"{self.kind.lower()}s", self.metadata.namespace, self.name, *location)
        return Secret(secret.written, "/".join(str(step) for step in steps if step is not None))

    @model_validator(mode="after")
    def _place_secrets(self, info: ValidationInfo) -> Self:
        faults = []

        def place(location: Location, secret: Secret) -> Secret:
            placed = self._place(location, secret)
            if placed.form == "clear" and (fault := placed.fault_in(placed.written)):
                faults.append((path_of(("spec", *location)), *fault))
            return placed

        self.__dict__["spec"] = map_secrets(self.spec, place)
        if faults and info.context != ON_RECORD:
            raise Broken(faults)
        return self
