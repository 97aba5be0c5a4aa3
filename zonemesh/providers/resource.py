"""What a plugin implements for each resource type. Free of Pulumi, so that commands and tests can call it too."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, Literal

from zonemesh.desired.names import UNKNOWN as UNKNOWN
from zonemesh.errors import Failure

Values = Mapping[str, Any]


class Props(dict[str, Any]):
    """Properties as plain JSON. An output under a key that came in as a secret goes out as one."""

    def __init__(self, values: Values | None = None, secret: Iterable[str] = ()) -> None:
        super().__init__(values or {})
        self.secret = set(secret)
        self.warn: Callable[[str], None] = print
        """Shows a warning at the resource that these belong to."""
        self.before: Values = {}
        """In the stored outputs that an update or a delete gets: the stored inputs."""


type Changes = Mapping[tuple[str, ...], Literal["ADD", "DELETE", "UPDATE"]]
"""By the path of each input that a reviewer should see. The empty path calls for an update, as `drift`."""


def changed_keys(old: Values, new: Values) -> set[str]:
    return {key for key in old.keys() | new.keys() if old.get(key) != new.get(key)}


def changes(old: Any, new: Any, path: tuple[str, ...] = ()) -> Changes:
    """Down to the values that are no maps. Like Pulumi's diff, it passes over keys that start with two underscores."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return {} if old == new else {path: "ADD" if old is None else "DELETE" if new is None else "UPDATE"}
    found: dict[tuple[str, ...], Any] = {}
    for key in changed_keys(old, new):
        if key.startswith("__"):
            continue
        found |= changes(old.get(key), new.get(key), (*path, key))
    return found


class Partial(Failure):
    """An update that wrote only some of its inputs. The state takes them, with `instead`, and notes the error."""

    def __init__(self, message: str, instead: Values) -> None:
        super().__init__(message)
        self.instead = instead


class Resource:
    """Methods may block, and run on many threads at once. `olds` are the stored outputs, `news` the wanted inputs."""

    replaces: Collection[str] = ()
    """Inputs whose change needs a new resource."""
    delete_first = False
    secret: Collection[str] = ()
    """Properties that are always secret."""

    def check(self, inputs: Props, news: Props) -> Values | None:
        """The inputs to go on with, if they are not `news`. Raise Failure to refuse them."""
        return None

    def diff(self, olds: Props, inputs: Props, news: Props) -> Iterable[str] | Changes:
        """The keys that call for an update. `inputs` are those of the last write or refresh."""
        return changed_keys(inputs, news)

    def preview(self, olds: Props | None, news: Props) -> Values:
        """The outputs that a write is known to give."""
        return news

    def create(self, news: Props) -> tuple[str, Values]:
        """The ID and the outputs."""
        raise NotImplementedError

    def read(self, id: str, olds: Props, inputs: Props) -> tuple[Values, Values] | None:
        """The outputs and inputs as the server has them now, or None when it is gone. An output `id` renames it."""
        return olds, inputs

    def update(self, id: str, olds: Props, news: Props) -> Values:
        raise NotImplementedError

    def delete(self, id: str, olds: Props) -> None:
        return None
