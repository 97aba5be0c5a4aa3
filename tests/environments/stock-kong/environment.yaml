apiVersion: admin.cp.ei.telekom.de/v1
kind: Environment
metadata: {name: live}
---
apiVersion: zonemesh/v1
kind: Settings
metadata: {name: settings}
spec:
  runtime: stockKong
  allowedHosts: ["*.localhost"]
  egress: {west: [127.0.0.1]}
  routes:
    - gateway: north-main
      plugins: {correlation-id: {}}
    - api: /orders/v1
      timeouts: {read: 1s}
      plugins:
        cors: {origins: ["https://shop.example.com"], credentials: true}
        file-log: {path: /dev/stdout}
