import pytest

from tests.review.edits import planned, usual

HOST = "api.z1.example.com"


def to(name, path="/"):
    return {"upstreams": [{"scheme": "https", "hostname": f"{name}.example.com", "port": 443, "path": path}]}


def routes(**paths):
    sketch = usual()
    for name, path in paths.items():
        sketch.route(name, paths=[path], hostnames=[HOST], backend=to(name))
    return sketch


def said(before, after, category):
    careful = planned(before, after).json()["careful"]
    return [one["message"] for one in careful if one["category"] == category and "on gateway" in one["message"]]


def moved(old, new, address):
    halves = (end.partition("/") for end in (old, new))
    ends = (f"https://{name}.example.com:443{slash}{rest} (route {name})" for name, slash, rest in halves)
    return f"{' → '.join(ends)} for calls to {address} on gateway z1-main"


def test_two_routes_that_swap_their_paths_are_both_told():
    assert said(routes(payroll="/a", catalog="/b"), routes(payroll="/b", catalog="/a"), "destination") == [
        moved("payroll", "catalog", f"{HOST}/a"),
        moved("catalog", "payroll", f"{HOST}/b"),
    ]


def test_a_route_below_another_takes_its_calls_and_gives_them_back():
    alone, nested = routes(site="/"), routes(site="/", admin="/admin")
    assert moved("site/admin", "admin", f"{HOST}/admin") in said(alone, nested, "destination")
    assert said(nested, alone, "destination") == [moved("admin", "site/admin", f"{HOST}/admin")]


def test_a_route_with_a_host_takes_the_calls_of_a_longer_one_without():
    def with_any_host(sketch):
        return sketch.route("orders", paths=["/shop/orders"], backend=to("orders"))

    found = said(with_any_host(usual()), with_any_host(routes(shop="/shop")), "destination")
    assert found == [moved("orders", "shop/orders", f"{HOST}/shop/orders")]


def test_a_shorter_prefix_sends_the_same_call_to_another_path():
    found = said(routes(shop="/shop/v1"), routes(shop="/shop"), "destination")
    assert found == [moved("shop", "shop/v1", f"{HOST}/shop/v1")]


@pytest.mark.parametrize(
    ("before", "after", "gain"),
    [
        ({"paths": ["/a/b"]}, {"paths": ["/a"]}, "/a"),
        ({"paths": ["/a"]}, {"paths": ["/a", "/ab"]}, "/ab"),
        ({"hostnames": [HOST]}, {"hostnames": [HOST, "b.example.com"]}, "b.example.com"),
        ({"hostnames": [HOST]}, {}, "every host"),
        ({"traffic": {"healthProbe": True}}, {}, "every method"),
    ],
)
def test_a_route_that_comes_to_match_more_is_told_and_one_that_matches_less_is_not(before, after, gain):
    narrow, wide = usual().route(**before), usual().route(**after)
    assert said(narrow, wide, "open") == [f"route status now also matches {gain} on gateway z1-main"]
    assert said(wide, narrow, "open") == []


def test_a_renamed_route_reaches_the_same_backend():
    before, after = usual().route("one", paths=["/a"]), usual().route("two", paths=["/a"])
    assert said(before, after, "destination") == []
