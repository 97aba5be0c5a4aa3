"""The first stage: YAML files become frozen models, each checked on its own."""

# All that is imported here is exported.
# mypy: implicit-reexport
# ruff: noqa: F401

from zonemesh.manifests.admin import (
    Environment,
    EnvironmentSpec,
    ExternalIdPolicy,
    Feature,
    GatewayAdminConfig,
    IdentityProvider,
    IdentityProviderAdmin,
    ManagedRoutesConfig,
    NotificationThresholds,
    Permissions,
    Preset,
    RemoteOrganization,
    RemoteOrganizationSpec,
    Routes,
    SecretRotation,
    Urls,
    Zone,
    ZoneGateway,
    ZoneSpec,
)
from zonemesh.manifests.api import (
    ApiClaims,
    ApiExposure,
    ApiExposureSpec,
    ApiM2M,
    ApiRateLimit,
    ApiSecurity,
    ApiSubscription,
    ApiSubscriptionSpec,
    ApiTraffic,
    ApiUpstream,
    Application,
    ApplicationSpec,
    AudienceClaim,
    ConsumerFailover,
    ExternalId,
    ProviderFailover,
    RateLimitOverride,
    Requestor,
    SubscriberRateLimit,
    SubscriberTraffic,
)
from zonemesh.manifests.base import APPLICATION_LABEL, ENVIRONMENT_LABEL, Manifest, Metadata, Model, ObjectRef
from zonemesh.manifests.collection import Manifests
from zonemesh.manifests.contracts import CONTRACT_FORMAT, contract_documents, join, snapshot_of
from zonemesh.manifests.documents import KINDS
from zonemesh.manifests.event import (
    ApprovalConfig,
    Delivery,
    EventAdmin,
    EventClient,
    EventConfig,
    EventConfigSpec,
    EventExposure,
    EventExposureSpec,
    EventSubscription,
    EventSubscriptionSpec,
    EventType,
    EventTypeSpec,
    Local,
    Mesh,
    MeshClient,
    Provider,
    Proxy,
    ResponseFilter,
    Scopes,
    SelectionFilter,
    Trigger,
)
from zonemesh.manifests.gateway import (
    M2M,
    Admin,
    Basic,
    Client,
    Consumer,
    ConsumeRoute,
    ConsumeRouteSecurity,
    ConsumeRouteSpec,
    ConsumerSpec,
    Gateway,
    GatewaySpec,
    IpRestrictions,
    Limits,
    RateLimit,
    Redis,
    Security,
    Traffic,
)
from zonemesh.manifests.loader import Incomplete, Parsed, load, parse
from zonemesh.manifests.own import (
    Approval,
    ApprovalSpec,
    Decision,
    GatewaySettings,
    Kubernetes,
    Settings,
    SettingsSpec,
    SubscriptionRef,
    ZoneReference,
    ZoneReferenceSpec,
    ZoneSettings,
)
from zonemesh.manifests.parties import AnyExposure, AnySubscription, SubscriptionSpec
from zonemesh.manifests.route import (
    Backend,
    Buffering,
    CircuitBreaker,
    Claims,
    DynamicUpstream,
    ExternalIDP,
    Failover,
    Headers,
    Options,
    Request,
    Route,
    RouteM2M,
    RouteRateLimit,
    RouteSecurity,
    RouteSpec,
    RouteTraffic,
    Target,
    Transformation,
    Upstreams,
)
from zonemesh.manifests.scalars import Duration
from zonemesh.manifests.secret import MASK, Secret
from zonemesh.manifests.spelling import suggest
