import pytest

from tests.entities.scenarios import built, consume, consumer, files, gateway, route, security, upstream
from tests.entities.test_features import BASIC, CLIENT, IDP, LIMIT, failover
from zonemesh.errors import Invalid

BREAKER = {"circuitBreaker": {"enabled": True}}
HEADERS = "spec.transformation.request.headers"
UUID = "00000000-0000-4000-8000-000000000001"


def changing(**headers):
    return route(transformation={"request": {"headers": headers}})


def many_clients():
    for name in (f"app-{number}" for number in range(200)):
        yield consumer(name)
        yield consume(name, security={"m2m": {"client": CLIENT}})


COLON, USER = {"basic": BASIC | {"username": "corp:user"}}, "spec.security.m2m.basic.username"
ERRORS = [
    ([route(security=security(m2m=COLON))], USER, "colon"),
    ([consume(security={"m2m": COLON}), route(), consumer()], USER, "colon"),
    ([route(traffic=LIMIT), gateway()], "spec.traffic.rateLimit", "needs Redis"),
    ([consume(traffic=LIMIT), route(), consumer(), gateway()], "spec.traffic.rateLimit", "needs Redis"),
    ([route(security={"realmName": "dev"})], "spec.security.trustedIssuers", "issuer"),
    ([route("admin-api", paths=["/a"])], "metadata.name", "reserved"),
    ([route("zonemesh-guard")], "metadata.name", "reserved"),
    ([route(UUID)], "metadata.name", "UUID"),
    ([route(paths=["/admin-api/services"])], "spec.paths", "Admin API"),
    ([route(paths=["/kong"]), gateway(url="https://api.example.com/kong")], "spec.paths", "Admin API"),
    ([route(additionalTags=["zonemesh-owner--x"])], "spec.additionalTags[0]", "reserved"),
    *(([consumer(called=name)], "spec.name", "reserved") for name in ("default", "none", "rover", "stargate")),
    ([consumer(called="__deny_all__")], "spec.name", "reserved"),
    ([consumer(called="a::b")], "spec.name", "::"),
    ([consumer("z", called="shop"), consumer()], "spec.name", "already makes a consumer"),
    ([route("z", paths=["/orders/"]), route()], "spec.paths", "already serves api.example.com/orders"),
    ([gateway("z", url="https://ADMIN.example.com:443/admin-api/"), gateway()], "spec.admin.url", "Kong is taken"),
    ([route("localhost", traffic=BREAKER)], "metadata.name", "would take the calls"),
    ([route("backend.example.com", traffic=BREAKER), route(passThrough=True)], "metadata.name", "would take the calls"),
    ([route("192.0.2.1", traffic=BREAKER)], "metadata.name", "IP address"),
    ([route(upstreams=[upstream(path="/$(headers.a)")])], "spec.backend.upstreams[0].path", "$("),
    ([route(upstreams=[upstream(path="/a,http://localhost:8001")])], "spec.backend.upstreams[0].path", "comma"),
    ([route(upstreams=[upstream(path="/{version}")])], "spec.backend.upstreams[0].path", "%7B"),
    ([route(upstreams=[upstream(), upstream("b.example.com", path="/a^")])], "spec.backend.upstreams[1].path", "%5E"),
    ([route(upstreams=[upstream(weight=0), upstream(path="/a,b")])], "spec.backend.upstreams[1].path", "comma"),
    (
        [route(type="proxy", traffic=failover(targets=[upstream(path="/a|b")]))],
        "spec.traffic.failover.targets[0].path",
        "%7C",
    ),
    ([route(upstreams=[upstream(path="/a//b")], passThrough=True)], "spec.backend.upstreams[0].path", "//"),
    (
        [route(security=security(m2m={"externalIDP": IDP | {"tokenEndpoint": "https://login.example.com/a,b"}}))],
        "spec.security.m2m.externalIDP.tokenEndpoint",
        "comma",
    ),
    ([changing(add=["X-A:$(headers['authorization'])"])], f"{HEADERS}.add[0]", "$("),
    ([changing(add=["X-A:$<env:KEY>"])], f"{HEADERS}.add[0]", "reference"),
    ([changing(add=["X-A:"])], f"{HEADERS}.add[0]", "name:value"),
    ([changing(add=["X-A:1", "x-a:2"])], f"{HEADERS}.add[1]", "twice"),
    *(
        ([changing(add=[f"{name}:x"])], f"{HEADERS}.add[0]", "gateway's own")
        for name in ("Routing_Config", "routing-config", "Connection", "Authorization", "x-pubsub-subscriber-id")
    ),
    ([changing(remove=["a.b"])], f"{HEADERS}.remove[0]", "header's name"),
    ([changing(remove=["Authorization"])], f"{HEADERS}.remove[0]", "Jumper needs"),
    ([route(security=security(m2m={"externalIDP": IDP})), *many_clients()], "spec.security", "bytes of headers"),
]

WARNINGS = [
    ([route(passThrough=True, traffic=LIMIT)], "spec.traffic.rateLimit"),
    ([route(passThrough=True, security=security(m2m={"basic": BASIC}))], "spec.security.m2m"),
    ([consume(), route(passThrough=True), consumer()], "spec.route"),
    ([route(traffic={"dynamicUpstream": {"queryParameter": "to"}})], "spec.traffic.dynamicUpstream"),
    ([route(type="proxy", upstreams=[upstream(), upstream()])], "spec.backend.upstreams[1]"),
    ([route(type="proxy", traffic=BREAKER)], "spec.traffic.circuitBreaker"),
    ([route(type="proxy", traffic=LIMIT)], "spec.traffic.rateLimit"),
    ([route(type="proxy", security=security(m2m={"scopes": ["a"]}))], "spec.security.m2m"),
    ([route(type="secondary", transformation={"request": {"headers": {"remove": ["a"]}}})], "spec.transformation"),
    ([route(type="proxy", traffic=failover(security={"realmName": "x"}))], "spec.traffic.failover.security.realmName"),
    ([consume(security={"m2m": {"client": CLIENT}}), route(), consumer()], "spec.security.m2m.client"),
    (
        [
            consume(security={"m2m": {"scopes": ["a"]}}),
            route(security=security(m2m={"externalIDP": IDP | {"basic": BASIC}})),
            consumer(),
        ],
        "spec.security.m2m.scopes",
    ),
]


def assert_in_first_document(problem, documents):
    first = files(*documents)["gateway.yaml"].split(b"\n---\n")[0]
    assert problem.file == "gateway.yaml" and 1 < problem.line <= first.count(b"\n") + 1


@pytest.mark.parametrize(("documents", "path", "words"), ERRORS, ids=[f"{case[1]} {case[2]}" for case in ERRORS])
def test_bad_input_is_refused_where_it_is_written(documents, path, words):
    with pytest.raises(Invalid) as raised:
        built(*documents)
    (problem,) = (problem for problem in raised.value.problems if problem.path == path)
    assert problem.severity == "error" and words in problem.message
    assert_in_first_document(problem, documents)


@pytest.mark.parametrize(("documents", "path"), WARNINGS, ids=[case[1] for case in WARNINGS])
def test_a_setting_without_effect_is_warned_about(documents, path):
    (problem,) = built(*documents).warnings
    assert problem.path == path and "no effect" in problem.message
    assert_in_first_document(problem, documents)


@pytest.mark.parametrize(
    "documents",
    [
        [consumer("gateway")],
        [route(), route("other-host", paths=["/orders"], hostnames=["b.example.com"])],
        [route(), route("probe", paths=["/orders"], passThrough=True, traffic={"healthProbe": True})],
        [route(), route("below", paths=["/orders/below"]), route("near", paths=["/admin-apis"])],
    ],
)
def test_what_only_looks_like_a_clash_is_accepted(documents):
    assert built(*documents).warnings == ()
