# yaml-language-server: $schema=../../../schema.json
apiVersion: application.cp.ei.telekom.de/v1
kind: Application
metadata:
  name: labels
spec:
  team: shipping
  teamEmail: shipping@example.com
  zone:
    name: north
---
apiVersion: event.cp.ei.telekom.de/v1
kind: EventSubscription
metadata:
  name: labels--order-placed
spec:
  eventType: com.example.order.placed.v1
  zone:
    name: north
  requestor:
    name: labels
  delivery:
    type: Callback # or ServerSentEvent, without a callback
    callback: https://labels.shipping.example.com/events
