# Faces the internet, uses the Horizon of north, and sends events to no other zone.
apiVersion: admin.cp.ei.telekom.de/v1
kind: Zone
metadata:
  name: west
spec:
  visibility: World
  gateways:
    - name: standard
      admin:
        url: https://gateway-admin.west.example.com/admin-api
  identityProviders:
    - name: primary
      issuerHostname: idp.west.example.com
      admin:
        clientId: admin-cli
        userName: admin
        password: $<env:WEST_KEYCLOAK_PASSWORD>
  presets:
    - name: default
      type: API
      urls:
        - hostname: api.west.example.com
    - name: events
      type: Event
      urls:
        - hostname: api.west.example.com
  redis:
    host: redis.west.example.com
    password: $<env:WEST_REDIS_PASSWORD>
    enableTLS: true
---
apiVersion: event.cp.ei.telekom.de/v1
kind: EventConfig
metadata:
  name: west
spec:
  zone:
    name: west
  proxy:
    targetZone:
      name: north
  mesh:
    fullMesh: false
    zoneNames: [north]
