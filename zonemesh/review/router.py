"""Which route Kong picks for a request."""

import re


def normalize(path: str) -> str:
    """A path as Kong matches it: unreserved characters decoded, and no empty, `.` or `..` segments."""

    def decoded(escape: re.Match[str]) -> str:
        character = chr(int(escape[1], 16))
        return character if re.match(r"[\w.~-]", character, re.ASCII) else escape[0].upper()

    kept: list[str] = []
    segments = re.sub(r"%([0-9a-fA-F]{2})", decoded, path).split("/")
    for segment in segments:
        if segment == "..":
            del kept[-1:]
        elif segment not in ("", "."):
            kept.append(segment)
    return "/" + "/".join(kept + [""] * (segments[-1] in ("", ".", "..")))
