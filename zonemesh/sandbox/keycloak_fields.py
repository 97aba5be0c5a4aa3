"""The properties of the official Keycloak plugin that its stand-in knows, and where each sits in Keycloak's JSON."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any


def _same(value: Any) -> Any:
    return value


@dataclass(frozen=True)
class Field:
    key: str
    """`name`, or `map/name` for an entry of a map of strings."""
    empty: Any = ""
    default: Any = None
    """Added to the inputs when left out."""
    kept: bool = False
    """When left out, it keeps the value in the state. Otherwise it is reset."""
    computed: bool = False
    """Kept, and unknown until the resource exists."""
    write: Callable[[Any], Any] = _same
    read: Callable[[Any], Any] = _same

    def put(self, body: dict[str, Any], value: Any) -> None:
        holder, _, key = self.key.rpartition("/")
        if holder:
            body.setdefault(holder, {})[key] = str(value).lower() if isinstance(value, bool) else self.write(value)
        elif (written := self.write(value)) is not None:
            body[key] = written

    def get(self, body: Mapping[str, Any]) -> Any:
        holder, _, key = self.key.rpartition("/")
        value = (body.get(holder) or {} if holder else body).get(key)
        if holder and isinstance(self.empty, bool):
            return value == "true"
        return self.empty if value is None else self.read(value)


def _seconds(duration: str) -> int | None:
    return sum(int(n) * {"h": 3600, "m": 60, "s": 1}[unit] for n, unit in re.findall(r"(\d+)([hms])", duration)) or None


def _duration(seconds: int) -> str:
    hours, minutes = f"{seconds // 3600}h" * (seconds >= 3600), f"{seconds // 60 % 60}m" * (seconds >= 60)
    return f"{hours}{minutes}{seconds % 60}s"


def _alike(names: str, empty: Any = "", **options: Any) -> dict[str, Field]:
    """Properties that Keycloak calls by the same name."""
    return {name: Field(name, empty, **options) for name in names.split()}


def _attributes(empty: Any = "", *, kept: bool = False, computed: bool = False, **keys: str) -> dict[str, Field]:
    return {name: Field(f"attributes/{key}", empty, kept=kept, computed=computed) for name, key in keys.items()}


def _flow(name: str, built_in: str) -> dict[str, Field]:
    return _alike(name, computed=True, write=lambda value: value or built_in)


REALM = {
    **_alike("realm displayName displayNameHtml defaultSignatureAlgorithm passwordPolicy"),
    **_alike("accountTheme adminTheme emailTheme loginTheme", write=lambda theme: theme or None),
    **_alike("revokeRefreshToken", False),
    **_alike(
        "adminPermissionsEnabled offlineSessionMaxLifespanEnabled organizationsEnabled",
        False,
        write=lambda on: on or None,
    ),
    **_alike(
        "registrationAllowed registrationEmailAsUsername editUsernameAllowed resetPasswordAllowed rememberMe "
        "verifyEmail loginWithEmailAllowed duplicateEmailsAllowed",
        False,
        computed=True,
    ),
    **_alike(
        "accessCodeLifespan accessCodeLifespanLogin accessCodeLifespanUserAction accessTokenLifespan "
        "accessTokenLifespanForImplicitFlow actionTokenGeneratedByAdminLifespan actionTokenGeneratedByUserLifespan "
        "clientSessionIdleTimeout clientSessionMaxLifespan oauth2DeviceCodeLifespan offlineSessionIdleTimeout "
        "offlineSessionMaxLifespan ssoSessionIdleTimeout ssoSessionIdleTimeoutRememberMe ssoSessionMaxLifespan "
        "ssoSessionMaxLifespanRememberMe",
        computed=True,
        write=_seconds,
        read=_duration,
    ),
    **_flow("browserFlow", "browser"),
    **_flow("registrationFlow", "registration"),
    **_flow("directGrantFlow", "direct grant"),
    **_flow("resetCredentialsFlow", "reset credentials"),
    **_flow("clientAuthenticationFlow", "clients"),
    **_flow("dockerAuthenticationFlow", "docker auth"),
    **_flow("firstBrokerLoginFlow", "first broker login"),
    **_alike("oauth2DevicePollingInterval", 0, computed=True, write=lambda seconds: seconds or None),
    **_alike("refreshTokenMaxReuse", 0),
    **_alike("enabled", False, default=True),
    **_alike("sslRequired", default="external"),
    "internalId": Field("id", computed=True),
    "userManagedAccess": Field("userManagedAccessAllowed", False),
}
REALM_RESETS = {
    "smtpServer": {},
    "internationalizationEnabled": False,
    "supportedLocales": [],
    "defaultLocale": "",
    "browserSecurityHeaders": {
        "contentSecurityPolicy": "frame-src 'self'; frame-ancestors 'self'; object-src 'none';",
        "contentSecurityPolicyReportOnly": "",
        "strictTransportSecurity": "max-age=31536000; includeSubDomains",
        "xContentTypeOptions": "nosniff",
        "xFrameOptions": "SAMEORIGIN",
        "xRobotsTag": "none",
        "xXSSProtection": "1; mode=block",
        "referrerPolicy": "no-referrer",
    },
    "bruteForceProtected": False,
    "permanentLockout": False,
    "bruteForceStrategy": "MULTIPLE",
    "failureFactor": 30,
    "waitIncrementSeconds": 60,
    "quickLoginCheckMilliSeconds": 1000,
    "minimumQuickLoginWaitSeconds": 60,
    "maxFailureWaitSeconds": 900,
    "maxDeltaTimeSeconds": 43200,
}
"""What every write of a realm sends, over whatever the realm had."""

CLIENT = {
    **_alike("clientId"),
    **_alike("name description adminUrl baseUrl rootUrl", kept=True),
    **_alike("enabled fullScopeAllowed", False, default=True),
    **_alike("clientAuthenticatorType", default="client-secret"),
    **_alike("alwaysDisplayInConsole", False),
    **_alike(
        "standardFlowEnabled implicitFlowEnabled directAccessGrantsEnabled serviceAccountsEnabled consentRequired",
        False,
        computed=True,
    ),
    "clientSecret": Field("secret", computed=True, write=lambda secret: secret or None),
    "frontchannelLogoutEnabled": Field("frontchannelLogout", False, computed=True),
    "validRedirectUris": Field("redirectUris", [], computed=True, read=sorted),
    "webOrigins": Field("webOrigins", [], computed=True, read=sorted),
    "validPostLogoutRedirectUris": Field(
        "attributes/post.logout.redirect.uris",
        [],
        computed=True,
        write=lambda uris: "##".join(uris) or None,
        read=lambda text: sorted(filter(None, text.split("##"))),
    ),
    "useRefreshTokens": Field("attributes/use.refresh.tokens", False, default=True),
    "backchannelLogoutSessionRequired": Field("attributes/backchannel.logout.session.required", False, default=True),
    **_attributes(
        allowRefreshTokenInStandardTokenExchange="standard.token.exchange.enableRefreshRequestedTokenType",
        oauth2DeviceCodeLifespan="oauth2.device.code.lifespan",
        oauth2DevicePollingInterval="oauth2.device.polling.interval",
        oauth2JwtAuthorizationGrantIdp="oauth2.jwt.authorization.grant.idp",
        pkceCodeChallengeMethod="pkce.code.challenge.method",
    ),
    **_attributes(
        kept=True,
        backchannelLogoutUrl="backchannel.logout.url",
        consentScreenText="consent.screen.text",
        frontchannelLogoutUrl="frontchannel.logout.url",
        loginTheme="login_theme",
    ),
    **_attributes(
        computed=True,
        accessTokenLifespan="access.token.lifespan",
        clientOfflineSessionIdleTimeout="client.offline.session.idle.timeout",
        clientOfflineSessionMaxLifespan="client.offline.session.max.lifespan",
        clientSessionIdleTimeout="client.session.idle.timeout",
        clientSessionMaxLifespan="client.session.max.lifespan",
    ),
    **_attributes(
        False,
        backchannelLogoutRevokeOfflineSessions="backchannel.logout.revoke.offline.tokens",
        oauth2DeviceAuthorizationGrantEnabled="oauth2.device.authorization.grant.enabled",
        oauth2JwtAuthorizationGrantEnabled="oauth2.jwt.authorization.grant.enabled",
        standardTokenExchangeEnabled="standard.token.exchange.enabled",
        useRefreshTokensClientCredentials="client_credentials.use_refresh_token",
    ),
    **_attributes(
        False,
        computed=True,
        displayOnConsentScreen="display.on.consent.screen",
        requireDpopBoundTokens="dpop.bound.access.tokens",
    ),
}
CLIENT_RESETS = {
    "protocol": "openid-connect",
    "authorizationServicesEnabled": False,
    "authenticationFlowBindingOverrides": {"browser": "", "direct_grant": ""},
    "attributes": {"exclude.issuer.from.auth.response": "false", "exclude.session.state.from.auth.response": "false"},
}

SCOPE = {
    **_alike("name description"),
    "includeInTokenScope": Field("attributes/include.in.token.scope", False, default=True),
    "includeInOpenidProviderMetadata": Field("attributes/include.in.openid.provider.metadata", False, default=True),
}
SCOPE_RESETS = {
    "protocol": "openid-connect",
    "attributes": {"consent.screen.text": "", "display.on.consent.screen": "false", "gui.order": ""},
}

_MAPPER = {
    **_alike("name"),
    "claimName": Field("config/claim.name"),
    "claimValueType": Field("config/jsonType.label", default="String"),
    "addToIdToken": Field("config/id.token.claim", False, default=True),
    "addToAccessToken": Field("config/access.token.claim", False, default=True),
    "addToUserinfo": Field("config/userinfo.token.claim", False, default=True),
}
HARDCODED_CLAIM = {**_MAPPER, "claimValue": Field("config/claim.value")}
SESSION_NOTE = {
    **_MAPPER,
    "sessionNote": Field("config/user.session.note"),
    "addToTokenIntrospection": Field("config/introspection.token.claim", False, default=True),
}
