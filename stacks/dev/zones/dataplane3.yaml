# A proxy zone that faces the internet. Its applications can subscribe only to what is exposed to the World.
apiVersion: admin.cp.ei.telekom.de/v1
kind: Zone
metadata:
  name: dataplane3
spec:
  visibility: World
  gateways:
    - name: standard
      admin:
        url: https://gateway-admin.dataplane3.example.com/admin-api
  identityProviders:
    - name: primary
      issuerHostname: idp.dataplane3.example.com
      admin:
        clientId: admin-cli
        userName: admin
        # Set it with: pulumi config set --secret dataplane3KeycloakPassword
        password: $<config:dataplane3KeycloakPassword>
  presets:
    - name: default
      type: API
      urls:
        - hostname: api.dataplane3.example.com
    - name: events
      type: Event
      urls:
        # The same as above: one gateway signs its tokens as one issuer, which is named after this URL.
        - hostname: api.dataplane3.example.com
---
apiVersion: event.cp.ei.telekom.de/v1
kind: EventConfig
metadata:
  name: dataplane3
spec:
  zone:
    name: dataplane3
  proxy:
    targetZone:
      name: dataplane1
