apiVersion: application.cp.ei.telekom.de/v1
kind: Application
metadata:
  name: notifier
spec:
  team: shop
  teamEmail: shop@example.com
  zone:
    name: dataplane3
---
# Horizon calls the gateway of dataplane1, which calls that of dataplane3, which calls the notifier.
apiVersion: event.cp.ei.telekom.de/v1
kind: EventSubscription
metadata:
  name: notifier--parcel-shipped
spec:
  eventType: com.acme.parcel.shipped.v2
  zone:
    name: dataplane3
  requestor:
    kind: Application
    name: notifier
  scopes: [express]
  delivery:
    type: Callback
    callback: https://notifier.shop.example.com/events
