# yaml-language-server: $schema=../../../schema.json
apiVersion: tcp.ei.telekom.de/v1
kind: Rover
metadata:
  name: labels
spec:
  zone: north
  subscriptions:
    - eventType: com.example.order.placed.v1
      callback: https://labels.shipping.example.com/events # or, in its place, deliveryType: sse
    - basePath: /orders/v1
