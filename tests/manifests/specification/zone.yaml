apiVersion: admin.cp.ei.telekom.de/v1
kind: Zone
metadata:
  name: dataplane1
  namespace: dev
spec:
  visibility: World
  gateways:
    - name: standard
      admin:
        identityProviderRef: primary
        url: https://gateway-admin.example.com
  identityProviders:
    - name: primary
      issuerHostname: idp.example.com
      allowedOrigins:
        - https://app.example.com
      admin:
        url: https://idp.example.com/auth/admin/realms
        clientId: admin-client
        userName: admin
        password: <your-idp-admin-password>
  presets:
    - name: default
      type: API
      default: true
      gatewayRef: standard
      identityProviderRef: primary
      urls:
        - hostname: api.dataplane1.example.com
          basePath: /
  redis:
    host: redis.example.com
    port: 6379
    password: <your-redis-password>
    enableTLS: true
