"""What people really write: it means what they meant, or it is refused with a remedy that works."""

import re

import pytest

from tests.manifests.samples import DOCUMENTS, dump, edited, errors, loaded, parse
from zonemesh import manifests as m
from zonemesh.manifests.documents import convert
from zonemesh.manifests.source import Source

IDP, M2M = "spec.identityProviders[0]", "spec.security.m2m"
REALM = "https://idp.example.com/realms/dev"
EXPRESSION = "spec.scopes[0].trigger.selectionFilter.expression"


def at(manifest, path):
    value = manifest.document()
    for index, key in re.findall(r"\[(\d+)\]|([^.\[]+)", path):
        value = value[key or int(index)]
    return value


@pytest.mark.parametrize(
    ("kind", "path", "written", "meant"),
    [
        ("Zone", "spec.visibility", "enterprise", "Enterprise"),
        ("Zone", "spec.visibility", "WORLD", "World"),
        ("Zone", "spec.presets[0].type", "api", "API"),
        ("Zone", "spec.presets[0].urls[0].scheme", "HTTPS", "https"),
        ("Zone", "spec.presets[0].urls[0].basePath", "/b%c3%bcro", "/büro"),
        ("Zone", f"{IDP}.admin.password", "$<env:PASSWORD>\n", "$<env:PASSWORD>"),
        ("ApiExposure", "spec.visibility", "ENTERPRISE", "Enterprise"),
        ("ApiExposure", "spec.approval.strategy", "FOUR_EYES", "FourEyes"),
        ("ApiExposure", "spec.upstreams[0].url", "https://a.example.com/ä b", "https://a.example.com/%C3%A4%20b"),
        ("ApiSubscription", "spec.apiBasePath", "/k%C3%A4se/v1", "/käse/v1"),
        ("EventSubscription", "spec.delivery.payload", "data_ref", "DataRef"),
        ("EventSubscription", "spec.delivery.eventRetentionTime", "1H", "1h"),
        ("EventSubscription", "spec.delivery.callback", "https://a.example.com/?ö", "https://a.example.com/?%C3%B6"),
        ("EventSubscription", "spec.requestor.kind", "application", "Application"),
        ("Settings", "spec.layout", "per-zone", "perZone"),
        ("ConsumeRoute", "spec.traffic.rateLimit.limits.hour", "1e+06", 1_000_000),
        ("ConsumeRoute", "spec.traffic.rateLimit.limits.hour", "3.6e+06", 3_600_000),
        ("Route", "spec.paths[0]", "/price list", "/price list"),
        ("Route", "spec.paths[0]", "/a%2eb%2f", "/a.b%2F"),
        ("Route", "spec.paths[0]", "/odata/$metadata", "/odata/$metadata"),
        ("Route", "spec.backend.upstreams[0].path", "/käse", "/k%C3%A4se"),
        ("Route", "spec.security.trustedIssuers[0]", "https://login.example.com/", "https://login.example.com/"),
    ],
)
def test_an_ordinary_spelling_means_what_was_meant(kind, path, written, meant):
    assert at(loaded(kind, {path: written}), path) == meant


@pytest.mark.parametrize(
    ("kind", "path", "written", "remedy"),
    [
        *(
            ("Route", "spec.paths[0]", pattern, "/admin")
            for pattern in ("/admin/*", "/admin*", "/admin/**", "/admin/{id}", "/admin/:id", "/admin/(.*)", "/admin$")
        ),
        ("Route", "spec.paths[0]", "/*", "/"),
        ("ApiExposure", "spec.apiBasePath", "/stock/v1/*", "/stock/v1"),
        ("ApiSubscription", "spec.apiBasePath", "/stock/v1/.+", "/stock/v1"),
        ("Zone", "spec.managedRoutes.routes[0].path", "/docs/*", "/docs"),
        ("Zone", "spec.presets[0].urls[0].basePath", "/dev/*", "/dev"),
        ("Route", "spec.security.trustedIssuers[0]", f"{REALM}/", REALM),
        ("Route", "spec.security.trustedIssuers[0]", f"{REALM}/.well-known/openid-configuration", REALM),
        ("Route", "spec.security.trustedIssuers[0]", f"{REALM}/protocol/openid-connect/certs", REALM),
        ("Gateway", "spec.admin.issuerUrl", f"{REALM}/protocol/openid-connect/token", REALM),
        ("RemoteOrganization", "spec.issuerUrl", f"{REALM}/.well-known/openid-configuration", REALM),
        ("Zone", f"{IDP}.tokenUrl", REALM, f"{REALM}/protocol/openid-connect/token"),
        ("Zone", "spec.presets[0].tokenUrl", f"{REALM}/", f"{REALM}/protocol/openid-connect/token"),
        ("Zone", f"{IDP}.admin.url", REALM, "https://idp.example.com/admin/realms"),
    ],
)
def test_a_near_miss_is_refused_with_what_to_write_and_that_works(kind, path, written, remedy):
    (problem,) = errors(dump(edited(kind, {path: written})))
    assert (problem.path, re.findall(r"write '(.*?)'", problem.message)) == (path, [remedy])
    assert at(loaded(kind, {path: remedy}), path) == remedy


@pytest.mark.parametrize(
    ("kind", "path", "written", "words", "mended"),
    [
        ("Route", "spec.paths[0]", "~/a/.*", "not regular expressions", "/a"),
        ("Route", "spec.paths[0]", "/a, /b", "stray space", "/a"),
        ("Route", "spec.paths[0]", "/100%", "%25", "/100%25"),
        ("Route", "spec.paths[0]", "/a\u200b", "invisible", "/a"),
        ("Route", "spec.hostnames", ["käse.example.com"], "xn--", ["xn--kse-qla.example.com"]),
        ("Consumer", "spec.security.ipRestrictions.deny", ["0.0.0.0"], "'0.0.0.0/0'", ["0.0.0.0/0"]),
        ("Route", "spec.backend.upstreams[0].hostname", "192.0.2.256", "no IP address", "192.0.2.255"),
        ("Route", "spec.backend.upstreams[0].hostname", "192.0.2.010", "leading zeros", "192.0.2.10"),
        ("Route", "spec.backend.upstreams[0].path", "/api/*", "no pattern", "/api/"),
        ("Route", "spec.security.trustedIssuers[0]", "https://a.example.com/*", "no pattern", "https://a.example.com/"),
        ("Route", "spec.additionalTags", ["t" * 1001], "at most 1000", ["t" * 1000]),
        ("Route", "spec.transformation.request.headers.add", ["X-Key: {{ key }}"], "placeholder", ["X-Key: 1"]),
        ("Zone", f"{IDP}.admin.userName", "$<env:USER>", "only secret fields", "admin"),
        ("Zone", f"{IDP}.tokenUrl", "https://a.example.com/{{realm}}/t", "placeholder", "https://a.example.com/dev/t"),
        ("Gateway", "spec.admin.clientId", "rover ", "ends with a space", "rover"),
        ("Route", "spec.security.defaultConsumers", ["shop--*"], "list each", ["shop--till"]),
        ("Consumer", "spec.name", "$CLIENT_ID", "placeholder", "shop"),
        ("ApiExposure", f"{M2M}.basic.username", "$<config:user>", "only secret fields", "depot"),
        ("ConsumeRoute", "spec.traffic.rateLimit.limits.hour", "1.0000005e+06", "whole number", "1e+06"),
        ("Application", "spec.secret", "s3cret\n", "line break", "s3cret"),
        ("Application", "spec.secret", "s" * 256, "255 characters", "s" * 255),
        ("Application", "spec.secret", "<your-secret>", "placeholder", "$<env:SECRET>"),
        ("EventConfig", "spec.mesh.client.clientSecret", "<your-secret>", "placeholder", "$<config:secret>"),
    ],
)
def test_a_mistake_is_named_and_its_remedy_works(kind, path, written, words, mended):
    (problem,) = errors(dump(edited(kind, {path: written})))
    assert problem.path.startswith(path) and words in problem.message
    assert loaded(kind, {path: mended})


@pytest.mark.parametrize(
    "written",
    [
        *("${SECRET}", "${{ secrets.SHOP }}", "$SECRET", "$(SECRET)", "%SECRET%", "#{secret}#", "__SECRET__"),
        *("{{ .Values.secret }}", "<%= secret %>", "Bearer $<env:TOKEN>", "<env:SECRET>", "$env:SECRET"),
        *("{vault://env/secret}", "ENC[AES256_GCM,data:AA==]", "ref+vault://a#b", "vault:secret/a#b", "op://a/b/c"),
        *("[secret]", "**********", "REDACTED", "<redacted>", "(sensitive value)", "<no value>", "%!s(<nil>)"),
    ],
)
def test_no_secret_field_takes_another_tools_placeholder_or_mask(written):
    for kind, path in (
        ("Application", "spec.secret"),
        ("Zone", "spec.redis.password"),
        ("Gateway", "spec.admin.clientSecret"),
    ):
        (fault,) = convert(edited(kind, {path: written}), Source("sample.yaml"))
        assert fault.path == path and "placeholder or a mask" in fault.message and written not in fault.message


@pytest.mark.parametrize("written", ["pa$$w{0}rd", "$2a$10$abc", "two words", "007", "1e5", "-----BEGIN\nabc\n-----\n"])
def test_an_unusual_secret_stays_as_it_is(written):
    assert loaded("Gateway", {"spec.admin.clientSecret": written}).spec.admin.client_secret.written == written


def test_a_resolved_value_is_judged_by_whose_secret_it_is():
    theirs, ours = m.Secret("$<env:A>"), m.Secret("$<env:A>", generated=True)
    assert theirs.fault_in("s3cret\n") and ours.fault_in("***") and ours.fault_in("s" * 256)
    assert not theirs.fault_in("$ECRET") and not theirs.fault_in("s" * 256)


def compared_with(value):
    document = edited("EventExposure", {EXPRESSION: {"eq": {"field": "a", "value": "VALUE"}}})
    return dump(document).replace("VALUE", value)


@pytest.mark.parametrize("value", ["01067", "+4930123", "12e4", "12345678901234567890"])
def test_text_that_yaml_would_turn_into_another_number_needs_quotes(value):
    (problem,) = errors(compared_with(value))
    assert problem.path == EXPRESSION and "put it in quotes" in problem.message
    assert at(parse(compared_with(f"'{value}'")).of(m.EventExposure)[0], EXPRESSION)["eq"]["value"] == value


@pytest.mark.parametrize(("value", "number"), [("0", 0), ("-0.5", -0.5), ("19.90", 19.9), ("1e+06", 1_000_000)])
def test_a_number_in_a_filter_stays_one(value, number):
    assert at(parse(compared_with(value)).of(m.EventExposure)[0], EXPRESSION)["eq"]["value"] == number


def test_what_is_on_record_stays_readable():
    spec = DOCUMENTS["ApiSubscription"]["spec"] | {
        "apiBasePath": "/stock/*",
        "security": {"m2m": {"basic": {"username": "$USER", "password": "[secret]"}}},
    }
    assert loaded("Approval", {"spec.decisions[0].spec": spec}).spec.decisions[0].spec.api_base_path == "/stock/*"
    zone = edited("Zone", {f"{IDP}.tokenUrl": REALM, f"{IDP}.admin.password": "[secret]"})
    (peer,) = convert(zone, Source("contracts/north.json", remote="north"))
    assert peer.spec.identity_providers[0].token_url == REALM


def test_web_origins_are_spelt_as_browsers_send_them():
    written = [
        "https://a.example.com:443",
        "https://a.example.com",
        "http://b.example.com:80",
        "https://c.example.com:80",
    ]
    (provider,) = loaded("Zone", {f"{IDP}.allowedOrigins": written}).spec.identity_providers
    assert provider.web_origins == ("https://a.example.com", "http://b.example.com", "https://c.example.com:80")
