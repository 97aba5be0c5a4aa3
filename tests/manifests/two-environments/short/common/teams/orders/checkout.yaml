apiVersion: tcp.ei.telekom.de/v1
kind: Rover
metadata: {name: checkout}
spec:
  zone: north
  exposures:
    - eventType: com.example.order.placed.v1
      trustedTeams: [{team: shipping}]
    - basePath: /orders/v1
      upstream: https://orders.${ENV}.acme.example/api
  subscriptions:
    - basePath: /billing/invoices/v1
---
apiVersion: tcp.ei.telekom.de/v1
kind: EventSpecification
metadata: {name: order-placed}
spec:
  type: com.example.order.placed.v1
  version: 1.0.0
