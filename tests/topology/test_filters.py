"""What Horizon does with each filter here was seen on a real one. `test_galaxy.py` holds `fate_of` to its answers."""

import json

import pytest
from typer.testing import CliRunner

from tests import estates as e
from tests.topology.scene import dataplanes, edit, subscribe
from tests.topology.test_events import NOTIFIER, eq, scopes, selecting, showing
from zonemesh.cli.main import app
from zonemesh.review.trace.galaxy import fate_of

ORDER = {"id": 7, "iban": "DE01", "buyer": {"name": "Ann", "iban": "DE02"}, "items": [{"price": 1}]}
SCHEMA = {
    "type": "object",
    "properties": {
        "iban": {"type": "string"},
        "count": {"type": "integer"},
        "buyer": {"$ref": "#/$defs/person"},
        "items": {"type": "array", "items": {"properties": {"price": {}}}},
        "either": {"oneOf": [{"$ref": "#/$defs/person"}, {"type": "array"}]},
        "foreign": {"$ref": "other.json"},
        "codes": {"properties": {"404": {}}},
    },
    "$defs": {
        "person": {
            "allOf": [{"$ref": "#/$defs/person"}],
            "properties": {"iban": {}, "name": {}},
            "additionalProperties": False,
        }
    },
}


def where(operator, field, value):
    return {"selectionFilter": {"expression": {operator: {"field": field, "value": value}}}}


def nested(operator, parts):
    return {"selectionFilter": {"expression": {operator: parts}}}


def cutting(*paths):
    return showing(*paths, mode="Exclude")


class Case:
    """A subscription with a filter of its own or from a scope, beside a subscription that has none."""

    def __init__(self, trigger, as_scope=False, schema=None):
        self.scene = scene = dataplanes()
        edit(scene.exposure, scopes(all={}, it=trigger if as_scope else {}))
        self.subscription = subscribe(scene, "dp3", scopes=["it"], **({} if as_scope else {"trigger": trigger}))
        subscribe(scene, "dp3", "bystander", "other", scopes=["all"])
        self.author = scene.exposure if as_scope else self.subscription
        if schema:
            edit(scene.type, {"specification": "schema.json"})
            scene.others["schema.json"] = json.dumps(schema)

    def build(self):
        self.built = self.scene.build()
        self.told = self.built.registered().get(NOTIFIER)
        assert "other--bystander" in self.built.registered()
        return self

    def said(self, severity):
        file = self.scene.file_of(self.author)
        return " ".join(one.message for one in self.built.warnings if (one.severity, one.file) == (severity, file))

    def passes(self, **data):
        return not fate_of(data, self.told).dropped_by


both = pytest.mark.parametrize("as_scope", [False, True], ids=["trigger", "scope"])


@both
@pytest.mark.parametrize(
    ("trigger", "words"),
    [
        (where("ne", "coupon", None), "null"),
        (where("in", "coupon", ["a", None]), "null"),
        (where("eq", "service", ["a"]), "use 'in'"),
        (where("eq", "service", {"a": 1}), "only with text"),
        (where("nin", "service", []), "at least one"),
        (where("eq", "id", 1e30), "63 bits"),
        (where("rx", "service", 1), "quotes"),
        *(
            (where("rx", "service", pattern), "may not compile")
            for pattern in ("*press", "(a", "a{", "a{,2}", "[a", "[z-a]", r"\y", "(?P<n>a)", "(?#a)", r"\Q\E\E")
        ),
        *((where("eq", field, 1), "not a path") for field in ("", "a.", "a[", "a[x]", "a.sum()", "a[?(@.b)]")),
        (nested("or", [eq("a", "1"), {"and": [eq("b", "1"), {"or": [eq("c", None)]}]}]), "null"),
        (nested("and", [eq(f"f{n}", "a") for n in range(42)]), "at most 42 operators, and this selection needs 43"),
        (where("nin", "shop", [f"s{n}" for n in range(42)]), "needs 43"),
        (selecting(**{"items[*].sku": "a"}), "plain dotted paths"),
        (selecting(**{"a": "1", "$.a": "2"}), "the same field"),
        (cutting("items[*].price"), "inside an array"),
        (cutting("items.0.price"), "inside an array"),
        (cutting("$..iban"), "plain dotted paths"),
        (cutting("/iban"), "plain dotted paths"),
        (cutting("$"), "plain dotted paths"),
        (showing(), "without paths"),
    ],
)
def test_a_filter_that_horizon_cannot_take_is_an_error_that_holds_up_nobody_else(trigger, words, as_scope):
    case = Case(trigger, as_scope).build()
    assert words in case.said("error")
    assert case.told is None
    assert not case.built.status(case.subscription).ready


def test_validate_fails_on_it_with_the_line(tmp_path):
    case = Case(where("ne", "coupon", None))
    result = CliRunner().invoke(app, ["validate", str(e.save(tmp_path, case.scene.files)), "--json"])
    (error,) = (one for one in json.loads(result.stdout)["problems"] if one["severity"] == "error")
    assert (result.exit_code, error["path"]) == (1, "spec.trigger.selectionFilter.expression.ne")
    assert (tmp_path / error["file"]).read_text().splitlines()[error["line"] - 1].strip() == "ne:"


@both
@pytest.mark.parametrize(
    ("trigger", "sent"),
    [
        (where("nin", "a", ["x"]), {"ne": {"field": "a", "value": "x"}}),
        (where("nin", "a", ["x", "y"]), {"and": [{"ne": {"field": "a", "value": value}} for value in "xy"]}),
        (where("in", "a", "x"), {"in": {"field": "a", "value": ["x"]}}),
        (where("eq", "order id", "1"), eq("$['order id']", "1")),
        (where("eq", "a.@type", "1"), eq("a['@type']", "1")),
        (where("eq", "$.items[*].sku", "1"), eq("$.items[*].sku", "1")),
        (nested("and", [eq(f"f{n}", "a") for n in range(41)]), {"and": [eq(f"f{n}", "a") for n in range(41)]}),
        (
            nested("or", [eq("shop", f"s{n}") for n in range(42)]),
            {"in": {"field": "shop", "value": [f"s{n}" for n in range(42)]}},
        ),
    ],
)
def test_what_has_an_exact_equivalent_is_rewritten(trigger, sent, as_scope):
    case = Case(trigger, as_scope).build()
    assert case.told["publisherTrigger" if as_scope else "trigger"] == {"advancedSelectionFilter": sent}
    assert case.built.warnings == ()


def with_scopes(triggers):
    case = Case({})
    edit(case.scene.exposure, scopes(all={}, **triggers))
    edit(case.subscription, {"scopes": list(triggers)})
    return case.build()


def test_fourteen_scopes_of_two_attributes_fit_if_they_share_one():
    case = with_scopes({f"s{n}": selecting(country=f"c{n}", service="express") for n in range(14)})
    countries = {"in": {"field": "country", "value": [f"c{n}" for n in range(14)]}}
    assert case.told["publisherTrigger"] == {"advancedSelectionFilter": {"and": [eq("service", "express"), countries]}}


@pytest.mark.parametrize(
    ("triggers", "words"),
    [
        ({f"s{n}": selecting(country=f"c{n}", service=f"s{n}") for n in range(14)}, "needs 43"),
        ({"keep": showing("a"), "cut": cutting("b")}, "mix the response filter modes"),
    ],
)
def test_scopes_that_cannot_be_merged_are_the_subscribers_error(triggers, words):
    case = with_scopes(triggers)
    assert (words in case.said("error"), case.told) == (True, None)


def test_scopes_that_widen_each_others_fields_are_warned_about():
    case = with_scopes({"a": selecting(a="x") | showing("id"), "b": selecting(b="x") | showing("iban")})
    assert "the fields of all of them" in case.said("warning")


def test_an_approved_version_with_a_refused_filter_loads_and_does_not_run():
    case = Case(where("ne", "coupon", None))
    edit(case.scene.exposure, {"approval": {"strategy": "Simple", "trustedTeams": ["other"]}})
    case.scene.add(e.approval(case.subscription), "logistics")
    edit(case.subscription, {"trigger": {}})
    assert case.build().told["trigger"] == {}

    edit(case.subscription, {"delivery.callback": "https://elsewhere.example.com"})
    assert case.build().told is None
    assert [one for one in case.built.warnings if one.severity == "error"] == []


@both
@pytest.mark.parametrize(
    ("trigger", "received"),
    [
        (cutting("iban"), {key: value for key, value in ORDER.items() if key != "iban"}),
        (cutting("$.iban"), {key: value for key, value in ORDER.items() if key != "iban"}),
        (showing("$.id"), {"id": 7}),
        (showing("$['buyer'].name", "items"), {"buyer": {"name": "Ann"}, "items": [{"price": 1}]}),
    ],
)
def test_a_response_filter_cuts_what_it_says(trigger, received, as_scope):
    case = Case(trigger, as_scope).build()
    assert (fate_of(ORDER, case.told).data, case.built.warnings) == (received, ())


@both
@pytest.mark.parametrize("schema", [None, SCHEMA])
def test_exclude_on_a_nested_path_that_no_schema_describes_recommends_include(schema, as_scope):
    case = Case(cutting("foreign.price"), as_scope, schema).build()
    assert "use Include" in case.said("warning") and case.told


@both
@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("items.price", "'items' is an array"),
        ("either.iban", "'either' is an array"),
        ("ibna", "write 'iban'"),
        ("buyer.IBAN", "write 'iban'"),
        ("buyer.account", "no 'account' in 'buyer'"),
        ("iban.country", "no 'country' in 'iban'"),
    ],
)
def test_the_schema_shows_a_path_that_would_cut_nothing(path, words, as_scope):
    case = Case(cutting(path), as_scope, SCHEMA).build()
    assert (words in case.said("error" if as_scope else "warning"), case.told) == (True, None)
    assert as_scope or not case.said("error")


@pytest.mark.parametrize(
    ("trigger", "words"),
    [
        (cutting("buyer.iban", "items", "codes.404"), ""),
        (where("ne", "count", 1), ""),
        (where("ct", "items[*].price", "a"), ""),
        (cutting("remark"), "no 'remark'"),
        (showing("ibna"), "write 'iban'"),
        (where("eq", "items.price", "a"), "is an array"),
        (selecting(ibna="a"), "write 'iban'"),
        (where("eq", "count", "1"), "calls integer"),
    ],
)
def test_what_the_schema_only_makes_doubtful_keeps_running(trigger, words):
    case = Case(trigger, schema=SCHEMA).build()
    assert words in case.said("warning") and bool(words) == bool(case.built.warnings) and case.told


@pytest.mark.parametrize("schema", [{"properties": 1, "allOf": 2, "type": [{}], "$ref": "#/type/0"}, {"$ref": "#"}])
def test_a_senseless_schema_is_no_crash(schema):
    assert Case(showing("a.b"), schema=schema).build().told


def test_data_ref_is_warned_about():
    case = Case({})
    edit(case.subscription, {"delivery.payload": "DataRef"})
    assert "delivers the data in full" in case.build().said("warning")


NUMBERS = [-(2**40), -(2**31), -0.5, 0, 0.0, 0.1 + 0.2, 99, 99.5, 100, 100.0, 100.5, 120, 120.5, 2**31, 2**40, 1e20]


@both
@pytest.mark.parametrize("bound", [100, 100.0, 99.5, 0, -0.5, 2**31 - 1, 2**31, -(2**35)])
@pytest.mark.parametrize("operator", ["gt", "ge", "lt", "le", "eq"])
def test_numbers_compare_as_numbers(operator, bound, as_scope):
    case = Case(where(operator, "total", bound), as_scope).build()
    expected = [total for total in NUMBERS if getattr(float(total), f"__{operator}__")(bound)]
    assert [total for total in NUMBERS if case.passes(total=total)] == expected
    assert not case.passes(total="120") and not case.passes() and case.built.warnings == ()


@pytest.mark.parametrize(
    ("trigger", "words"),
    [
        (where("ne", "total", 100), "does not take 100.0 for 100"),
        (where("ct", "codes", 100), "does not take 100.0 for 100"),
        (where("ge", "total", "100"), "is text"),
        (nested("and", [{"ge": {"field": f"f{n}", "value": 1}} for n in range(20)]), "'ge 100' misses 120.5"),
    ],
)
def test_where_they_cannot_the_author_is_told(trigger, words):
    case = Case(trigger).build()
    assert words in case.said("warning") and case.told


@pytest.mark.parametrize(
    ("text", "matching"),
    [("1", ["1", 1]), ("true", ["true", True]), ("1.0", ["1.0", 1.0]), ("2.5", ["2.5", 2.5]), ("01", ["01"])],
)
@both
def test_scopes_and_triggers_match_the_same_attributes(text, matching, as_scope):
    values = ["1", 1, "1.0", 1.0, "true", True, False, "2.5", 2.5, "01", None]
    case = Case(selecting(**{"$.items.0.order id": text}), as_scope).build()
    assert repr([value for value in values if case.passes(items=[{"order id": value}])]) == repr(matching)
