apiVersion: tcp.ei.telekom.de/v1
kind: Rover
metadata: {name: labels}
spec:
  zone: north
  subscriptions:
    - eventType: com.example.order.placed.v1
      callback: https://${LABELS}.example.com/events
    - basePath: /orders/v1
