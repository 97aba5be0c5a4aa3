# A backend whose events may go to every zone.
apiVersion: admin.cp.ei.telekom.de/v1
kind: Zone
metadata:
  name: north
spec:
  visibility: Enterprise
  gateways:
    - name: standard
      admin:
        url: https://gateway-admin.north.example.com/admin-api
  identityProviders:
    - name: primary
      issuerHostname: idp.north.example.com
      admin:
        clientId: admin-cli
        userName: admin
        password: $<env:NORTH_KEYCLOAK_PASSWORD>
  presets:
    - name: default
      type: API
      urls:
        - hostname: api.north.example.com
    - name: events
      type: Event
      urls:
        - hostname: api.north.example.com
  redis:
    host: redis.north.example.com
    password: $<env:NORTH_REDIS_PASSWORD>
    enableTLS: true
---
apiVersion: event.cp.ei.telekom.de/v1
kind: EventConfig
metadata:
  name: north
spec:
  zone:
    name: north
  local:
    admin:
      url: https://horizon-config.north.example.com/api/v1/resources
    publishEventUrl: http://starlight.horizon.svc.cluster.local:8080/v1/prod/events
    serverSendEventUrl: http://pulsar.horizon.svc.cluster.local:8080/v1/prod/sse
    voyagerApiUrl: http://voyager.horizon.svc.cluster.local:8080
