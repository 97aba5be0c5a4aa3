"""The properties of the official Keycloak plugin that its stand-in knows, and where each sits in Keycloak's JSON."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Property:
    key: str
    """`name`, or `map/name` for an entry of a map of strings."""
    empty: Any = ""
    default: Any = None
    """Added to the inputs when left out."""
    kept: bool = False
    """When left out, it keeps the value in the state. Otherwise it is reset."""
    computed: bool = False
    """Kept, and unknown until the resource exists."""
    read: Callable[[Any], Any] = lambda value: value

    def get(self, body: Mapping[str, Any]) -> Any:
        holder, _, key = self.key.rpartition("/")
        value = (body.get(holder) or {} if holder else body).get(key)
        if holder and isinstance(self.empty, bool):
            return value == "true"
        return self.empty if value is None else self.read(value)


def _duration(seconds: int) -> str:
    hours, minutes = f"{seconds // 3600}h" * (seconds >= 3600), f"{seconds // 60 % 60}m" * (seconds >= 60)
    return f"{hours}{minutes}{seconds % 60}s"


def _alike(names: str, empty: Any = "", **options: Any) -> dict[str, Property]:
    """Properties that Keycloak calls by the same name."""
    return {name: Property(name, empty, **options) for name in names.split()}


def _attributes(empty: Any = "", *, kept: bool = False, computed: bool = False, **keys: str) -> dict[str, Property]:
    return {name: Property(f"attributes/{key}", empty, kept=kept, computed=computed) for name, key in keys.items()}


REALM = {
    **_alike("realm displayName displayNameHtml defaultSignatureAlgorithm passwordPolicy"),
    **_alike("accountTheme adminTheme emailTheme loginTheme"),
    **_alike("revokeRefreshToken adminPermissionsEnabled offlineSessionMaxLifespanEnabled organizationsEnabled", False),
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
        read=_duration,
    ),
    **_alike("browserFlow registrationFlow directGrantFlow resetCredentialsFlow", computed=True),
    **_alike("clientAuthenticationFlow dockerAuthenticationFlow firstBrokerLoginFlow", computed=True),
    **_alike("oauth2DevicePollingInterval", 0, computed=True),
    **_alike("refreshTokenMaxReuse", 0),
    **_alike("enabled", False, default=True),
    **_alike("sslRequired", default="external"),
    "internalId": Property("id", computed=True),
    "userManagedAccess": Property("userManagedAccessAllowed", False),
}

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
    "clientSecret": Property("secret", computed=True),
    "frontchannelLogoutEnabled": Property("frontchannelLogout", False, computed=True),
    "validRedirectUris": Property("redirectUris", [], computed=True, read=sorted),
    "webOrigins": Property("webOrigins", [], computed=True, read=sorted),
    "validPostLogoutRedirectUris": Property(
        "attributes/post.logout.redirect.uris",
        [],
        computed=True,
        read=lambda text: sorted(filter(None, text.split("##"))),
    ),
    "useRefreshTokens": Property("attributes/use.refresh.tokens", False, default=True),
    "backchannelLogoutSessionRequired": Property("attributes/backchannel.logout.session.required", False, default=True),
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

SCOPE = {
    **_alike("name description"),
    "includeInTokenScope": Property("attributes/include.in.token.scope", False, default=True),
    "includeInOpenidProviderMetadata": Property("attributes/include.in.openid.provider.metadata", False, default=True),
}

_MAPPER = {
    **_alike("name"),
    "claimName": Property("config/claim.name"),
    "claimValueType": Property("config/jsonType.label", default="String"),
    "addToIdToken": Property("config/id.token.claim", False, default=True),
    "addToAccessToken": Property("config/access.token.claim", False, default=True),
    "addToUserinfo": Property("config/userinfo.token.claim", False, default=True),
}
HARDCODED_CLAIM = {**_MAPPER, "claimValue": Property("config/claim.value")}
SESSION_NOTE = {
    **_MAPPER,
    "sessionNote": Property("config/user.session.note"),
    "addToTokenIntrospection": Property("config/introspection.token.claim", False, default=True),
}
