# yaml-language-server: $schema=../../schema.json
# A zone is one Keycloak and at least one Kong, which already run. For a second zone, copy this file and replace north.
apiVersion: admin.cp.ei.telekom.de/v1
kind: Zone
metadata:
  name: north
spec:
  visibility: Enterprise # or World, for a zone that faces the internet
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
        # Read from this variable. The sandbox needs none: it makes its own password.
        password: $<env:NORTH_KEYCLOAK_PASSWORD>
  presets: # the public addresses, by type of traffic
    - name: default
      type: API
      urls:
        - hostname: api.north.example.com
    - name: events
      type: Event
      urls:
        - hostname: api.north.example.com
---
# Switches events on. A zone without a Horizon of its own has `proxy: {targetZone: {name: north}}` in place of `local`.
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
    publishEventUrl: http://starlight.horizon.svc.cluster.local:8080/v1/dev/events
    serverSendEventUrl: http://pulsar.horizon.svc.cluster.local:8080/v1/dev/sse
