apiVersion: admin.cp.ei.telekom.de/v1
kind: Environment
metadata:
  name: dev
---
apiVersion: admin.cp.ei.telekom.de/v1
kind: Zone
metadata:
  name: north
spec:
  visibility: Enterprise
  identityProviders:
    - name: primary
      issuerHostname: login.north.example.com # the issuers cannot follow from an address that is known only later
      admin:
        url: https://keycloak.invalid/auth/admin/realms # the program passes the address and the password
        clientId: admin-cli
        userName: admin
  gateways:
    - name: standard
      admin:
        url: https://kong.invalid # and this address
        identityProviderRef: primary
  presets:
    - name: default
      type: API
      gatewayRef: standard
      identityProviderRef: primary
      urls:
        - hostname: api.north.example.com
---
apiVersion: application.cp.ei.telekom.de/v1
kind: Application
metadata:
  name: till
spec:
  team: shop
  teamEmail: shop@example.com
  zone:
    name: north
