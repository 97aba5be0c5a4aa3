apiVersion: admin.cp.ei.telekom.de/v1
kind: Environment
metadata:
  name: dev
spec:
  realmName: default
---
apiVersion: zonemesh/v1
kind: Settings
metadata:
  name: settings
spec:
  allowedHosts: ["*.svc.cluster.local", kong]
  gateways:
    - name: edge
      apiKey: $<env:EDGE_KEY>
---
apiVersion: admin.cp.ei.telekom.de/v1
kind: Zone
metadata:
  name: north
spec:
  visibility: Enterprise
  gateways:
    - name: standard
      admin:
        identityProviderRef: primary
        url: https://kong.north.example.com/admin-api
  identityProviders:
    - name: primary
      admin:
        url: https://idp.north.example.com/auth/admin/realms
        clientId: admin-cli
        userName: admin
        password: $<env:NORTH_PASSWORD>
      secretRotation:
        enabled: true
        expirationPeriod: 720h
        gracePeriod: 1h30m
        notificationThresholds:
          - before: 168h
  presets:
    - name: default
      type: API
      default: true
      gatewayRef: standard
      identityProviderRef: primary
      urls:
        - hostname: api.north.example.com
    - name: events
      type: Event
      gatewayRef: standard
      identityProviderRef: primary
      urls:
        - hostname: events.north.example.com
          port: 8443
  redis:
    host: redis.north.example.com
  managedRoutes:
    routes:
      - name: teams
        type: TeamAPI
        path: /teams
        url: https://teams.example.com/api
---
apiVersion: admin.cp.ei.telekom.de/v1
kind: RemoteOrganization
metadata:
  name: partner
spec:
  zone:
    name: north
  issuerUrl: https://partner.example.com:8443/auth/realms/master
  clientId: federation
---
apiVersion: event.cp.ei.telekom.de/v1
kind: EventConfig
metadata:
  name: events
spec:
  zone:
    name: north
  overwriteEnvironmentName: default
  local:
    admin:
      url: https://horizon.north.example.com/api/v1/resources
    publishEventUrl: http://starlight.horizon.svc.cluster.local/v1/default/events
    serverSendEventUrl: http://pulsar.horizon.svc.cluster.local/v1/default/sse
---
apiVersion: application.cp.ei.telekom.de/v1
kind: Application
metadata:
  name: ledger
spec:
  team: depot
  teamEmail: depot@example.com
  zone:
    name: north
---
apiVersion: event.cp.ei.telekom.de/v1
kind: EventType
metadata:
  name: booked
spec:
  type: com.example.booked.v1
  version: 1.10.0
---
apiVersion: event.cp.ei.telekom.de/v1
kind: EventExposure
metadata:
  name: booked
spec:
  eventType: com.example.booked.v1
  zone:
    name: north
  provider:
    name: ledger
  approval: {}
  scopes:
    - name: large
      trigger:
        selectionFilter:
          expression:
            ge: {field: total, value: 100}
---
apiVersion: event.cp.ei.telekom.de/v1
kind: EventSubscription
metadata:
  name: booked
spec:
  eventType: com.example.booked.v1
  zone:
    name: north
  requestor:
    name: ledger
  scopes: [large]
  delivery:
    callback: https://ledger.example.com/events?source=horizon
---
apiVersion: api.cp.ei.telekom.de/v1
kind: ApiExposure
metadata:
  name: stock
  labels:
    cp.ei.telekom.de/application: ledger
spec:
  apiBasePath: /depot/stock/v3
  zone:
    name: north
  upstreams:
    - url: https://ledger.example.com/rest
  security:
    m2m:
      basic:
        username: gateway
        password: $<config:ledgerPassword>
---
apiVersion: api.cp.ei.telekom.de/v1
kind: ApiSubscription
metadata:
  name: stock
spec:
  apiBasePath: /depot/stock/v3
  zone:
    name: north
  requestor:
    application:
      name: ledger
---
apiVersion: zonemesh/v1
kind: Approval
metadata:
  name: stock
spec:
  subscription:
    kind: ApiSubscription
    name: stock
  decisions:
    - action: Allow
      name: Approver
      email: approver@example.com
      timestamp: 2026-12-01T12:00:00Z
      spec:
        apiBasePath: /depot/stock/v3
        zone:
          name: north
        requestor:
          application:
            name: ledger
---
apiVersion: gateway.cp.ei.telekom.de/v1
kind: Gateway
metadata:
  name: edge
spec:
  admin:
    url: https://kong.edge.example.com/admin-api
    issuerUrl: https://idp.edge.example.com/auth/realms/rover
    clientId: rover
    clientSecret: $<k8s:platform/edge/clientSecret>
---
apiVersion: gateway.cp.ei.telekom.de/v1
kind: Route
metadata:
  name: orders
spec:
  gatewayRef:
    name: edge
  paths: [/orders/v1]
  backend:
    upstreams:
      - scheme: https
        hostname: orders.example.com
        port: 443
        path: /api
  security:
    realmName: default
    trustedIssuers:
      - https://idp.north.example.com/auth/realms/default
---
apiVersion: gateway.cp.ei.telekom.de/v1
kind: Consumer
metadata:
  name: shop
spec:
  gateway:
    name: edge
  name: shop
---
apiVersion: gateway.cp.ei.telekom.de/v1
kind: ConsumeRoute
metadata:
  name: orders--shop
spec:
  route:
    name: orders
  consumerName: shop
