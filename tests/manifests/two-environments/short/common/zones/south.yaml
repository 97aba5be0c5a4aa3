apiVersion: admin.cp.ei.telekom.de/v1
kind: Zone
metadata: {name: south}
spec:
  visibility: Enterprise
  gateways:
    - name: standard
      admin: {url: "https://gateway-admin.south.${DOMAIN}/admin-api"}
  identityProviders:
    - name: primary
      issuerHostname: idp.south.${DOMAIN}
      admin:
        clientId: admin-cli
        userName: admin
        password: $<env:${SECRETS}SOUTH_KEYCLOAK_PASSWORD>
  presets:
    - {name: default, type: API, urls: [{hostname: "api.south.${DOMAIN}"}]}
    - {name: events, type: Event, urls: [{hostname: "api.south.${DOMAIN}"}]}
---
apiVersion: event.cp.ei.telekom.de/v1
kind: EventConfig
metadata: {name: south}
spec:
  zone: {name: south}
  proxy: {targetZone: {name: north}}
