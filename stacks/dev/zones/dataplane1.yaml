# The zone that runs Horizon, the event backend. Without a `mesh` block, its events may go to every other zone.
apiVersion: admin.cp.ei.telekom.de/v1
kind: Zone
metadata:
  name: dataplane1
spec:
  visibility: Enterprise
  gateways:
    - name: standard
      admin:
        identityProviderRef: primary
        url: https://gateway-admin.dataplane1.example.com/admin-api
  identityProviders:
    - name: primary
      issuerHostname: idp.dataplane1.example.com
      admin:
        url: https://idp.dataplane1.example.com/auth/admin/realms
        clientId: admin-cli
        userName: admin
        # Set it with: pulumi config set --secret dataplane1KeycloakPassword
        password: $<config:dataplane1KeycloakPassword>
  presets:
    - name: default
      type: API
      default: true
      gatewayRef: standard
      identityProviderRef: primary
      urls:
        - hostname: api.dataplane1.example.com
    - name: events
      type: Event
      default: true
      gatewayRef: standard
      identityProviderRef: primary
      urls:
        - hostname: events.dataplane1.example.com
---
apiVersion: event.cp.ei.telekom.de/v1
kind: EventConfig
metadata:
  name: dataplane1
spec:
  zone:
    name: dataplane1
  local:
    admin:
      url: https://horizon-config.dataplane1.example.com/api/v1/resources
    # The gateway forwards to these three, so they may be addresses inside the cluster.
    publishEventUrl: http://starlight.horizon.svc.cluster.local:8080/v1/dev/events
    serverSendEventUrl: http://pulsar.horizon.svc.cluster.local:8080/v1/dev/sse
    voyagerApiUrl: http://voyager.horizon.svc.cluster.local:8080
