"""What a plugin implements for each resource type. Free of Pulumi, so that commands and tests can call it too."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"
"""Stands, in a preview, for a value that is not known yet."""

Values = Mapping[str, Any]


class Props(dict[str, Any]):
    """Properties as plain JSON. An output under a key that came in as a secret goes out as one."""

    def __init__(self, values: Values | None = None, secret: Iterable[str] = ()) -> None:
        super().__init__(values or {})
        self.secret = set(secret)


class Resource:
    """Methods may block, and run on many threads at once. `olds` are the stored outputs, `news` the wanted inputs."""

    replaces: Collection[str] = ()
    """Inputs whose change needs a new resource."""
    delete_first = False
    secret: Collection[str] = ()
    """Properties that are always secret."""

    def check(self, inputs: Props, news: Props) -> Values:
        """The inputs to go on with. Raise Failure to refuse them."""
        return news

    def diff(self, olds: Props, inputs: Props, news: Props) -> Iterable[str]:
        """The keys that call for an update. `inputs` are those of the last write or refresh."""
        return {key for key in inputs.keys() | news.keys() if inputs.get(key) != news.get(key)}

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
