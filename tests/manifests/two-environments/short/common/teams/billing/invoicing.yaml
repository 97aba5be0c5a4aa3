apiVersion: tcp.ei.telekom.de/v1
kind: Rover
metadata: {name: invoicing}
spec:
  zone: south
  exposures:
    - basePath: /billing/invoices/v1
      upstream: https://invoices.${ENV}.acme.example/api
      approval: AUTO
  subscriptions:
    - basePath: /orders/v1
    - eventType: com.example.order.placed.v1
      deliveryType: sse
