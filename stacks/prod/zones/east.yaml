# Uses the Horizon of south.
apiVersion: admin.cp.ei.telekom.de/v1
kind: Zone
metadata:
  name: east
spec:
  visibility: Enterprise
  gateways:
    - name: standard
      admin:
        url: https://gateway-admin.east.example.com/admin-api
  identityProviders:
    - name: primary
      issuerHostname: idp.east.example.com
      admin:
        clientId: admin-cli
        userName: admin
        password: $<env:EAST_KEYCLOAK_PASSWORD>
  presets:
    - name: default
      type: API
      urls:
        - hostname: api.east.example.com
    - name: events
      type: Event
      urls:
        - hostname: api.east.example.com
  redis:
    host: redis.east.example.com
    password: $<env:EAST_REDIS_PASSWORD>
    enableTLS: true
---
apiVersion: event.cp.ei.telekom.de/v1
kind: EventConfig
metadata:
  name: east
spec:
  zone:
    name: east
  proxy:
    targetZone:
      name: south
  mesh:
    fullMesh: false
    zoneNames: [north, south]
