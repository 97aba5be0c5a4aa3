# A proxy zone: it has its own Keycloak and Kong, and uses the Horizon of dataplane1.
apiVersion: admin.cp.ei.telekom.de/v1
kind: Zone
metadata:
  name: dataplane2
spec:
  visibility: Enterprise
  gateways:
    - name: standard
      admin:
        identityProviderRef: primary
        url: https://gateway-admin.dataplane2.example.com/admin-api
  identityProviders:
    - name: primary
      issuerHostname: idp.dataplane2.example.com
      admin:
        url: https://idp.dataplane2.example.com/auth/admin/realms
        clientId: admin-cli
        userName: admin
        # Set it with: pulumi config set --secret dataplane2KeycloakPassword
        password: $<config:dataplane2KeycloakPassword>
  presets:
    - name: default
      type: API
      default: true
      gatewayRef: standard
      identityProviderRef: primary
      urls:
        - hostname: api.dataplane2.example.com
    - name: events
      type: Event
      default: true
      gatewayRef: standard
      identityProviderRef: primary
      urls:
        - hostname: events.dataplane2.example.com
---
apiVersion: event.cp.ei.telekom.de/v1
kind: EventConfig
metadata:
  name: dataplane2
spec:
  zone:
    name: dataplane2
  proxy:
    targetZone:
      name: dataplane1
