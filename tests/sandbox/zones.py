"""Small manifests for the sandbox's tests. Every server in them is under `.invalid`, which never resolves."""

ENVIRONMENT = """
apiVersion: admin.cp.ei.telekom.de/v1
kind: Environment
metadata: {name: dev}
"""


def zone(name: str, more: str = "") -> str:
    return f"""
apiVersion: admin.cp.ei.telekom.de/v1
kind: Zone
metadata: {{name: {name}}}
spec:
  visibility: World
  gateways:
    - name: standard
      admin: {{identityProviderRef: primary, url: "https://kong.{name}.invalid/admin-api"}}
  identityProviders:
    - name: primary
      issuerHostname: idp.{name}.invalid
      tokenUrl: https://token.{name}.invalid/token
      admin:
        url: https://keycloak.{name}.invalid/auth/admin/realms
        clientId: operator
        userName: root
        password: $<env:REAL_PASSWORD>
  presets:
    - name: default
      type: API
      gatewayRef: standard
      identityProviderRef: primary
      tokenUrl: https://token.{name}.invalid/preset
      urls: [{{hostname: api.{name}.invalid, port: 8443}}]
{more}"""


def outside_gateway(name: str, issuer: str = "https://idp.west.invalid/auth/realms/dev") -> str:
    return f"""
apiVersion: gateway.cp.ei.telekom.de/v1
kind: Gateway
metadata: {{name: {name}}}
spec:
  admin:
    url: https://{name}.invalid
    issuerUrl: https://issuer.invalid/auth/realms/rover
    clientId: writer
    clientSecret: $<config:realSecret>
---
apiVersion: gateway.cp.ei.telekom.de/v1
kind: Route
metadata: {{name: orders}}
spec:
  gatewayRef: {{name: {name}}}
  type: primary
  hostnames: [orders.invalid]
  paths: [/orders]
  backend:
    upstreams: [{{scheme: https, hostname: backend.example.com, port: 443, path: /}}]
  security: {{realmName: dev, trustedIssuers: ["{issuer}"]}}
"""
