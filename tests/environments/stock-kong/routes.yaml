apiVersion: gateway.cp.ei.telekom.de/v1
kind: Route
metadata: {name: public}
spec:
  gatewayRef: {name: north-main}
  hostnames: [api.north.localhost]
  paths: [/public]
  backend: {upstreams: [{scheme: http, hostname: platform.localhost, port: 27003}]}
  passThrough: true
---
apiVersion: gateway.cp.ei.telekom.de/v1
kind: Route
metadata: {name: headers}
spec:
  gatewayRef: {name: north-main}
  hostnames: [api.north.localhost]
  paths: [/headers]
  backend: {upstreams: [{scheme: http, hostname: platform.localhost, port: 27003}]}
  security:
    realmName: live
    trustedIssuers: [https://idp.north.example.com/realms/live]
    disableAccessControl: true
  transformation: {request: {headers: {add: ["X-Tier:gold"], remove: [X-Secret]}}}
