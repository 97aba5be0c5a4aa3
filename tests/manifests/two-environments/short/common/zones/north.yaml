apiVersion: admin.cp.ei.telekom.de/v1
kind: Zone
metadata: {name: north}
spec:
  visibility: Enterprise
  gateways:
    - name: standard
      admin: {url: "https://gateway-admin.north.${DOMAIN}/admin-api"}
  identityProviders:
    - name: primary
      issuerHostname: idp.north.${DOMAIN}
      admin:
        clientId: admin-cli
        userName: admin
        password: $<env:${SECRETS}NORTH_KEYCLOAK_PASSWORD>
  presets:
    - {name: default, type: API, urls: [{hostname: "api.north.${DOMAIN}"}]}
    - {name: events, type: Event, urls: [{hostname: "api.north.${DOMAIN}"}]}
---
apiVersion: event.cp.ei.telekom.de/v1
kind: EventConfig
metadata: {name: north}
spec:
  zone: {name: north}
  local:
    admin: {url: "https://horizon-config.north.${DOMAIN}/api/v1/resources"}
    publishEventUrl: http://starlight.horizon.svc.cluster.local:8080/v1/${ENV}/events
    serverSendEventUrl: http://pulsar.horizon.svc.cluster.local:8080/v1/${ENV}/sse
