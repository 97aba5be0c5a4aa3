"""Java's regular expressions, as far as Python can check them and give them the same meaning."""

import re
import sys
import unicodedata
from functools import cache

from zonemesh.topology.fields import BadFilter

_NAMED = {"Alpha": "a-zA-Z", "Alnum": "a-zA-Z0-9", "Digit": "0-9", "Lower": "a-z", "Upper": "A-Z"}
_PROPERTY = rf"\\p\{{({'|'.join(_NAMED)}|L[ul]?|Nd?)\}}"
_ESCAPE = rf"\\(?:[^A-Za-z0-9]|[dDwWsSfnrt]|x[0-9a-fA-F]{{2}}|u[0-9a-cA-Ce-fE-F][0-9a-fA-F]{{3}})|{_PROPERTY}"
_TOKEN = re.compile(
    rf"""{_ESCAPE} | \\[bBAz] | \\Q(?P<literal>(?:(?!\\E).)+)\\E
    | (?P<set>\[\^?+(?:(?!&&|--|~~|\|\||-\\p|{_PROPERTY}-[^]])(?:{_ESCAPE}|[^][\\]))+\])
    | \(\?(?:[:=!>]|i:|<[=!](?=[\w\ :/-]+\))) | \(\?<(?P<group>[A-Za-z][A-Za-z0-9]*)> | \((?!\?)
    | (?:[*+?]|\{{[0-9]{{1,4}}(?:,[0-9]{{0,4}})?\}})[?+]?
    | [^\\[({{]""",
    re.VERBOSE | re.DOTALL,
)


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """For `fullmatch`. Whatever this accepts, Java compiles too."""
    flags = match[0] if (match := re.match(r"\(\?(i|s|is|si)\)", pattern)) else ""
    parts, at = [flags], len(flags)
    while token := _TOKEN.match(pattern, at):
        at = token.end()
        parts.append("[^\n\r\x85\u2028\u2029]" if token[0] == "." and "s" not in flags else _in_python(token))
    try:
        if at < len(pattern):
            raise re.PatternError(f"{pattern[at : at + 3]!r} is invalid or cannot be checked")
        return re.compile("".join(parts), re.ASCII)
    except (re.PatternError, RecursionError) as error:
        fix = "write a Java regular expression for the whole value, such as .*press, without back references"
        raise BadFilter(f"Horizon may not compile {pattern!r}: {getattr(error, 'msg', 'too deep')}", fix) from None


def _in_python(token: re.Match[str]) -> str:
    if token["literal"]:
        return re.escape(token["literal"])
    if token["group"]:
        return f"(?P<{token['group']}>"
    form = "{}" if token["set"] else "[{}]"
    return re.sub(rf"{_PROPERTY}|\\.", lambda one: form.format(_members(one[1])) if one[1] else one[0], token[0])


@cache
def _members(name: str) -> str:
    characters = map(chr, range(sys.maxunicode))
    return _NAMED.get(name) or "".join(one for one in characters if unicodedata.category(one).startswith(name))
