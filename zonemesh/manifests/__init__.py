"""The first stage: YAML files become frozen models, each checked on its own."""

# All that is imported here is exported.
# mypy: implicit-reexport
# ruff: noqa: F401

from zonemesh.manifests.admin import (
    Environment,
    IdentityProvider,
    ManagedRoute,
    NotificationThresholds,
    RemoteOrganization,
    SecretRotation,
    Urls,
    Zone,
    ZonePreset,
    ZoneSpec,
)
from zonemesh.manifests.api import (
    ApiExposure,
    ApiExposureSpec,
    ApiSubscription,
    ApiSubscriptionSpec,
    Application,
    ApplicationSpec,
)
from zonemesh.manifests.base import APPLICATION_LABEL, ENVIRONMENT_LABEL, Manifest, Metadata, Model, ObjectRef
from zonemesh.manifests.collection import Manifests
from zonemesh.manifests.contracts import CONTRACT_FORMAT, contract_documents, join, snapshot_of
from zonemesh.manifests.documents import KINDS
from zonemesh.manifests.event import (
    EventClient,
    EventConfig,
    EventConfigSpec,
    EventExposure,
    EventExposureSpec,
    EventSubscription,
    EventSubscriptionSpec,
    EventType,
    ResponseFilter,
    Trigger,
)
from zonemesh.manifests.gateway import (
    M2M,
    Consumer,
    ConsumeRoute,
    ConsumeRouteSecurity,
    ConsumeRouteSpec,
    ConsumerSpec,
    Gateway,
    GatewayAdmin,
    GatewaySpec,
    Limits,
    RateLimit,
    Redis,
    Security,
    Traffic,
)
from zonemesh.manifests.loader import Incomplete, Parsed, load, parse
from zonemesh.manifests.own import Approval, Decision, Settings, SettingsSpec, ZoneReference
from zonemesh.manifests.parties import AnyExposure, AnySubscription, SubscriptionSpec
from zonemesh.manifests.route import (
    Buffering,
    Claims,
    DynamicUpstream,
    ExternalIDP,
    Failover,
    Headers,
    Options,
    RequestChanges,
    Route,
    RouteBackend,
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
