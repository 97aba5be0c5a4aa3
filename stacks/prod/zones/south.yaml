# A backend whose events never reach west, the zone that faces the internet.
apiVersion: admin.cp.ei.telekom.de/v1
kind: Zone
metadata:
  name: south
spec:
  visibility: Enterprise
  gateways:
    - name: standard
      admin:
        url: https://gateway-admin.south.example.com/admin-api
  identityProviders:
    - name: primary
      issuerHostname: idp.south.example.com
      admin:
        clientId: admin-cli
        userName: admin
        password: $<env:SOUTH_KEYCLOAK_PASSWORD>
  presets:
    - name: default
      type: API
      urls:
        - hostname: api.south.example.com
    - name: events
      type: Event
      urls:
        - hostname: api.south.example.com
  redis:
    host: redis.south.example.com
    password: $<env:SOUTH_REDIS_PASSWORD>
    enableTLS: true
---
apiVersion: event.cp.ei.telekom.de/v1
kind: EventConfig
metadata:
  name: south
spec:
  zone:
    name: south
  local:
    admin:
      url: https://horizon-config.south.example.com/api/v1/resources
    publishEventUrl: http://starlight.horizon.svc.cluster.local:8080/v1/prod/events
    serverSendEventUrl: http://pulsar.horizon.svc.cluster.local:8080/v1/prod/sse
    voyagerApiUrl: http://voyager.horizon.svc.cluster.local:8080
  mesh:
    fullMesh: false
    zoneNames: [east, north]
