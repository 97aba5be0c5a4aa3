apiVersion: admin.cp.ei.telekom.de/v1
kind: Zone
metadata: {name: north}
spec:
  visibility: Enterprise
  gateways: [{name: main, admin: {url: "https://kong.north.example.com"}}]
  identityProviders:
    - name: idp
      admin:
        url: https://idp.north.example.com/admin/realms
        clientId: admin-cli
        userName: admin
        password: $<env:NORTH_PASSWORD>
  presets:
    - name: api
      type: API
      default: true
      urls: [{hostname: api.north.localhost, port: 27112}]
  redis: {host: redis.localhost, port: 27379, password: $<env:REDIS_PASSWORD>}
---
apiVersion: admin.cp.ei.telekom.de/v1
kind: Zone
metadata: {name: west}
spec:
  visibility: Enterprise
  gateways: [{name: main, admin: {url: "https://kong.west.example.com"}}]
  identityProviders:
    - name: idp
      admin:
        url: https://idp.west.example.com/admin/realms
        clientId: admin-cli
        userName: admin
        password: $<env:WEST_PASSWORD>
  presets:
    - name: api
      type: API
      default: true
      urls: [{hostname: api.west.localhost, port: 27122}]
    - name: failover
      type: API
      features: [{name: ConsumerFailover, enabled: true}]
      urls: [{hostname: any.localhost, port: 27122}]
---
apiVersion: admin.cp.ei.telekom.de/v1
kind: Zone
metadata: {name: south}
spec:
  visibility: Enterprise
  gateways: [{name: main, admin: {url: "https://kong.south.example.com"}}]
  identityProviders:
    - name: idp
      admin:
        url: https://idp.south.example.com/admin/realms
        clientId: admin-cli
        userName: admin
        password: $<env:SOUTH_PASSWORD>
  presets:
    - name: api
      type: API
      default: true
      urls: [{hostname: api.south.localhost, port: 27132}]
    - name: failover
      type: API
      features: [{name: ConsumerFailover, enabled: true}]
      urls: [{hostname: any.localhost, port: 27132}]
