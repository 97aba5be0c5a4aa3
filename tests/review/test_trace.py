import json
from urllib.parse import quote

import pytest
from typer.testing import CliRunner

from tests import estates as e
from zonemesh import manifests as m
from zonemesh.cli.main import app
from zonemesh.errors import Failure
from zonemesh.estate import derive
from zonemesh.review.trace import Tracer, call_to

TYPE, API = "com.acme.parcel.shipped.v2", "/depot/stock/v3"
G1, G2, G3 = (f"https://api.dp{n}.example.com" for n in (1, 2, 3))
N1, N2, N3 = (f"https://idp.dp{n}.example.com/auth/realms/dev" for n in (1, 2, 3))
L1, L2, L3 = (f"{gateway}/auth/realms/dev" for gateway in (G1, G2, G3))
SSE = "sse--com-acme-parcel-shipped-v2"


@pytest.fixture
def files():
    """The specification's scenario: dp2 exposes, dp1 runs Horizon, and every zone has a subscriber."""
    zones = {"ledger": "dp1", "dispatch": "dp2", "tracker": "dp2", "notifier": "dp3", "storefront": "dp3"}
    apps = {name: e.application(name, f"team-{name}", zone) for name, zone in zones.items()}
    files = {name: [application] for name, application in apps.items()}
    files["dispatch"] += [e.event_type(TYPE), e.event_exposure(apps["dispatch"], TYPE)]
    files["ledger"] += [e.api_exposure(apps["ledger"], API, traffic={"failover": {"zones": [{"name": "dp2"}]}})]
    for name in ("ledger", "tracker", "notifier", "storefront"):
        files[name].append(e.event_subscription(apps[name], TYPE, stream=name == "storefront"))
    files["storefront"].append(e.api_subscription(apps["storefront"], API))
    for zone in ("dp1", "dp2", "dp3"):
        files[zone] = [e.zone(zone), e.event_config(zone, None if zone == "dp1" else "dp1")]
    return files | {"environment": [e.manifest("Environment", "dev")]}


@pytest.fixture
def run(files, tmp_path):
    def run(*arguments):
        e.save(tmp_path, {f"{name}.yaml": held for name, held in files.items()})
        return CliRunner().invoke(app, ["trace", str(tmp_path), *arguments], catch_exceptions=False)

    return run


@pytest.fixture
def legs(run):
    return lambda *arguments: json.loads(run(*arguments, "--json").stdout)["legs"]


@pytest.fixture
def tracer(files):
    return lambda *down: Tracer(derive(e.load({f"{name}.yaml": held for name, held in files.items()})), down)


@pytest.fixture
def mend(tmp_path):
    def mend(leg):
        """The check that fails, and the file and the text of the line that would mend it."""
        place = leg["refusal"]["mend"]
        line = (tmp_path / place["file"]).read_text().splitlines()[place["line"] - 1]
        return leg["refusal"]["check"], place["file"], line.strip()

    return mend


def hops(leg):
    return [(hop["gateway"][:3], hop["route"], hop["issuer"], hop["consumer"]) for hop in leg["hops"]]


def test_publishing_in_a_proxy_zone_crosses_to_the_backend(legs):
    leg = legs(TYPE)[0]
    assert hops(leg) == [("dp2", "publish", N2, "team-dispatch--dispatch"), ("dp1", "publish", L2, "gateway")]
    assert leg["destination"]["url"] == "http://starlight.horizon.svc:8080/v1/dev/events"


@pytest.mark.parametrize(
    ("subscriber", "expected"),
    [
        ("notifier", [("dp1", "callback--dp3", N1, "eventstore"), ("dp3", "callback--dp3", L1, "gateway")]),
        ("tracker", [("dp1", "callback--dp2", N1, "eventstore"), ("dp2", "callback--dp2", L1, "gateway")]),
        ("ledger", [("dp1", "callback--dp1", N1, "eventstore")]),
    ],
)
def test_callbacks_start_in_the_backend_zone(legs, subscriber, expected):
    (leg,) = legs(subscriber)
    assert hops(leg) == expected
    assert leg["destination"]["url"] == f"https://{subscriber}.example.com/events"


@pytest.mark.parametrize("subscriber", ["notifier", "ledger"])
@pytest.mark.parametrize("rest", ["/a%20b?x=1&y=50%25+z", "/", "/hook/", "/hook//", "/hook?next=/a/", "/a?x[]=1"])
def test_a_callback_url_arrives_unchanged(files, legs, subscriber, rest):
    url = files[subscriber][-1]["spec"]["delivery"]["callback"] = f"https://n.example.com{rest}"
    assert legs(subscriber)[0]["destination"]["url"] == url


# The outcomes in this test and the next are those of Kong 3.9.3 and Jumper 4.12.2, across two zones.
@pytest.mark.parametrize(
    ("method", "rest", "outcome"),
    [
        *(("GET", same, same) for same in ("/", "/a%2F%2Fb", "/a;b=c", "/a%09b", "/%252e%252e/x", "?a[]=1", "?a=%5C")),
        ("GET", "//x", "/x"),
        ("GET", "/%c3%a4", "/%C3%A4"),
        ("GET", '/"<>^`{|}', "/%22%3C%3E%5E%60%7B%7C%7D"),
        *(("GET", f"?a={character}", 400) for character in '"<>^`{|}'),
        *(("GET", path, 400) for path in ("/a[b", "/..%2Fx", "/a%2F.%2Fx", "/a%2F..", "/a\\b", "/a%0Ab", "/%E2%80%A8")),
        *(("GET", broken, 400) for broken in ("/a%00", "/a%zz", "?a=%zz")),
        ("PROPFIND", "", 400),
        ("TRACE", "", 405),
    ],
)
def test_a_url_fares_as_in_the_real_gateways(tracer, method, rest, outcome):
    journey = tracer().of_url(call_to(G3 + API + rest, method), "storefront").journey
    end = journey.destination
    assert (end.url.removeprefix("https://ledger.example.com:443/rest") if end else journey.answer.status) == outcome


@pytest.mark.parametrize(
    ("slash", "target", "outcome"),
    [
        ("", "/hook/", "/hook"),
        ("", "/h?x=/a/", "/h?x=/a"),
        ("/", "/hook/", "/hook/"),
        ("", "/a?x=[", "/a?x=["),
        *(("", broken, 500) for broken in ("/a[b", "/a|b", "/a?x={", "/a#^", "/a#b#c")),
    ],
)
def test_a_callbacks_target_fares_as_in_the_real_gateways(tracer, slash, target, outcome):
    url = f"{G1}/horizon-dp3/callback/v1{slash}?callback={quote('https://n.example.com' + target, safe='')}"
    journey = tracer().of_url(call_to(url, "POST"), "dp1/eventstore").journey
    end = journey.destination
    assert (end.url.removeprefix("https://n.example.com") if end else journey.answer.status) == outcome


def test_a_stream_and_voyager_go_straight_to_the_backend(legs):
    stream, voyager, _ = sorted(legs("storefront", "--voyager"), key=lambda leg: (leg["kind"] == "api", leg["kind"]))
    assert hops(stream) == [("dp3", SSE, N3, "team-storefront--storefront"), ("dp1", SSE, L3, "gateway")]
    subscription = stream["hops"][0]["url"].rpartition("/")[2]
    assert stream["destination"]["url"] == f"http://pulsar.horizon.svc:8080/v1/dev/sse/{subscription}"
    assert [hop[:3] for hop in hops(voyager)] == [("dp3", "voyager--dp3", N3), ("dp1", "voyager--dp1", L3)]


@pytest.mark.parametrize(("down", "through", "signer"), [([], "dp1", L1), (["--down", "dp1"], "dp2", L2)])
def test_an_api_fails_over(legs, down, through, signer):
    (leg,) = legs(API, *down)
    assert hops(leg)[1:] == [(through, "depot-stock-v3", L3, "gateway")]
    assert leg["destination"] == {
        "url": "https://ledger.example.com:443/rest",
        "credential": f"a provider token of {signer}",
    }


@pytest.mark.parametrize(("zone", "check"), [("dp1", "route"), ("dp2", "horizon")])
def test_a_missing_mesh_permission_is_mended_in_the_senders_mesh(files, legs, mend, zone, check):
    files[zone][1]["spec"]["mesh"] = {"fullMesh": False, "zoneNames": ["dp2" if zone == "dp1" else "dp1"]}
    assert mend(legs("notifier")[0]) == (check, f"{zone}.yaml", "zoneNames:")


def test_voyager_needs_the_readers_mesh(files, legs, mend):
    files["dp3"][1]["spec"]["mesh"] = {"fullMesh": False, "zoneNames": ["dp2"]}
    assert mend(legs("notifier", "--voyager")[1]) == ("issuer", "dp3.yaml", "zoneNames:")


@pytest.mark.parametrize(
    ("caller", "check"), [("dp2/eventstore", "issuer"), ("dp1/eventstore", "consumer"), ("ledger", "acl")]
)
def test_only_the_backends_callback_client_enters(files, legs, mend, caller, check):
    files["dp1"][1]["spec"]["mesh"] = {"client": {"clientId": "horizon"}}
    assert legs("notifier")[0]["refusal"] is None
    assert mend(legs("notifier", "--as", caller)[0]) == (check, "dp1.yaml", "clientId: horizon")


def test_a_pending_approval_points_at_the_subscription(files, legs):
    files["dispatch"][2]["spec"]["approval"] = files["ledger"][1]["spec"]["approval"] = {"strategy": "Simple"}
    found = [*legs("notifier"), *legs("storefront"), *legs(f"{G3}{API}/items", "--as", "storefront")]
    assert [leg["refusal"]["check"] for leg in found] == ["horizon", "route", "route", "route"]
    for leg, file in zip(found, ["notifier.yaml", *["storefront.yaml"] * 3], strict=True):
        assert leg["refusal"]["mend"]["file"] == file
        assert "ApprovalPending" in leg["refusal"]["mend"]["message"]
        assert "zonemesh approve" in leg["refusal"]["mend"]["message"]


def test_other_refusals_name_their_line(files, legs, mend):
    files["storefront"][0]["spec"]["security"] = {"ipRestrictions": {"allow": ["192.0.2.0/24"]}}
    assert legs(G3 + API, "--as", "storefront", "--from", "192.0.2.7")[0]["refusal"] is None
    (leg,) = legs(G3 + API, "--as", "storefront", "--from", "198.51.100.7")
    assert mend(leg) == ("address", "storefront.yaml", "ipRestrictions:")
    assert mend(legs(G3 + API, "--as", "notifier")[0]) == ("acl", "ledger.yaml", f"apiBasePath: {API}")
    assert mend(legs(G3 + API, "--as", "tracker")[0]) == ("issuer", "tracker.yaml", "zone:")
    assert mend(legs(TYPE, "--as", "tracker")[0])[:2] == ("horizon", "dispatch.yaml")
    assert legs(G3 + API)[0]["refusal"]["reason"] == "401 Unauthorized"


def test_a_longer_name_does_not_fall_into_a_route(legs):
    assert legs(f"{G3}{API}1/items", "--as", "storefront")[0]["refusal"]["check"] == "route"


@pytest.mark.parametrize("padding", [0, 100])
@pytest.mark.parametrize("url", [f"{G3}{API}/items", f"{G3}/horizon/events/v1", f"{G1}/horizon/events/v1"])
def test_a_callers_control_headers_change_nothing(tracer, url, padding):
    follow, caller = tracer().of_url, "ledger" if url.startswith(G1) else "storefront"
    names = ["routing_config", "jumper_config", "remote_api_url", "token_endpoint", "issuer", "realm", "consumer-token"]
    padded = [(f"x-{n}", "1") for n in range(padding)]
    headers = [*padded, ("x-failover-skip-zone", "dp1")]
    headers += [
        (spelling, "https://elsewhere.example.com") for name in names for spelling in (name, name.replace("_", "-"))
    ]
    plain, steered = (follow(call_to(url, headers=sent), caller).document() for sent in (padded, headers))
    if padding and url.startswith(G3):  # Jumper sends Host last, where the next Kong no longer looks.
        assert [hop["status"] for hop in plain["hops"]] == [None, 404]
    else:
        assert plain["destination"]
    assert steered == plain
    assert (
        follow(call_to(url, headers=[("connection", "keep-alive, jumper_config")]), caller).reason == "400 Bad request"
    )


@pytest.mark.parametrize(
    ("url", "caller", "down", "padding", "arrives"),
    [
        (G3 + API, "storefront", (), 0, False),
        (G3 + API, "storefront", ("dp1",), 0, False),
        (f"{G1}/horizon/events/v1", "ledger", (), 100, False),
        (f"{G1}/horizon-dp3/callback/v1?callback=https://n.example.com/hook", "dp1/eventstore", (), 0, True),
    ],
)
def test_only_a_callback_names_the_audience_of_the_backends_token(tracer, url, caller, down, padding, arrives):
    """Jumper signs these headers as publisherId, subscriberId and aud, whoever sent them."""
    named = [("x-pubsub-publisher-id", "a"), ("x-pubsub-subscriber-id", "b")]
    call = call_to(url, headers=[*((f"x-{n}", "1") for n in range(padding)), *named])
    journey = tracer(*down).of_url(call, caller).journey
    assert journey.destination
    assert [header for header in journey.hops[-1].verdict.forwarded.headers if header in named] == named * arrives


@pytest.mark.parametrize("seed", range(12))
def test_exactly_the_running_subscriptions_get_through(seed):
    estate = derive(e.load(e.documents("random", seed)))
    tracer = Tracer(estate)
    statuses = [s for s in estate.topology.statuses if isinstance(s.origin, m.EventSubscription | m.ApiSubscription)]
    assert statuses
    for status in statuses:
        legs = list(tracer.of(status.origin))
        if status.fields.keys() & {"subscriptionID", "gatewayUrl"}:
            assert all(leg.journey.destination and not leg.check for leg in legs), status.origin.name
        else:
            assert legs[-1].check and legs[-1].mend.line, status.origin.name


def test_the_text_shows_the_hop_and_the_line_and_exits_with_1(run, tmp_path):
    assert run("notifier").exit_code == 0
    refused = run(G3 + API, "--as", "notifier")
    assert refused.exit_code == 1
    assert "the acl check: 403 You cannot consume this service" in refused.stdout
    assert f"{tmp_path}/ledger.yaml:" in refused.stdout
    assert "\x1b" not in refused.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["notifer"], "notifier"),
        (["https://nowhere.example.com/"], "--gateway"),
        ([G1, "--as", "nobody"], "ZONE/CLIENT"),
        ([G1, "--from", "here"], "address"),
        ([f"{G1}:port"], "cannot trace"),
        (["notifier", "-X", "POST"], "need a URL"),
        (["notifier", "--down", "dp9"], "no zone"),
    ],
)
def test_bad_arguments_are_explained(run, arguments, message):
    with pytest.raises(Failure, match=message):
        run(*arguments)


@pytest.fixture
def sample(files, tmp_path):
    """The notifier's scope keeps only the ID of express parcels, and the tracker wants heavy ones."""
    express = {"selectionFilter": {"attributes": {"service": "express"}}, "responseFilter": {"paths": ["id"]}}
    heavy = {"selectionFilter": {"expression": {"ge": {"field": "kg", "value": 20}}}}
    files["dispatch"][-1]["spec"]["scopes"] = [{"name": "express", "trigger": express}]
    files["notifier"][-1]["spec"]["scopes"] = ["express"]
    files["tracker"][-1]["spec"]["trigger"] = heavy

    def sample(text):
        (tmp_path / "event.json").write_text(text if isinstance(text, str) else json.dumps(text))
        return "--event", str(tmp_path / "event.json")

    return sample


def fates(legs):
    return {leg["title"].split("--")[1].split()[0]: leg["event"] for leg in legs if leg["event"]}


@pytest.mark.parametrize("whole", [False, True])
def test_a_sample_event_shows_who_receives_which_fields(legs, run, sample, whole):
    data = {"id": "p1", "service": "express", "kg": 19.5}
    option = sample({"specversion": "1.0", "type": TYPE, "data": data} if whole else data)
    everything = {"delivered": True, "droppedBy": None, "data": data}
    assert fates(legs(TYPE, *option)) == {
        "ledger": everything,
        "storefront": everything,
        "notifier": {"delivered": True, "droppedBy": None, "data": {"id": "p1"}},
        "tracker": {"delivered": False, "droppedBy": "trigger", "data": None},
    }
    result = run(TYPE, *option)
    assert result.exit_code == 0
    assert 'delivered as {"id": "p1"}' in result.stdout and "dropped by the subscription's trigger" in result.stdout


def test_a_blocked_subscription_receives_no_sample(files, legs, sample):
    files["tracker"][-1]["spec"]["trigger"] = {"responseFilter": {}}
    traced = legs(TYPE, *sample({"kg": 20.5}))
    assert fates(traced).keys() == {"ledger", "storefront", "notifier"}
    assert fates(traced)["notifier"]["droppedBy"] == "scopes"
    assert ["without paths" in leg["refusal"]["mend"]["message"] for leg in traced if leg["refusal"]] == [True]


@pytest.mark.parametrize(
    ("what", "text", "words"),
    [
        (TYPE, "{", "not valid JSON"),
        (TYPE, "[]", "JSON object"),
        (TYPE, {"type": "com.acme.other.v1", "data": {}}, "receives no event like"),
        (API, {}, "receives no event like"),
        (G1, {}, "need a subscription"),
    ],
)
def test_a_sample_that_does_not_fit_is_refused(run, sample, what, text, words):
    with pytest.raises(Failure, match=words):
        run(what, *sample(text))
