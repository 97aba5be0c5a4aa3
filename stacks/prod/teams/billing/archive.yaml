apiVersion: application.cp.ei.telekom.de/v1
kind: Application
metadata:
  name: archive
spec:
  team: billing
  teamEmail: billing@example.com
  zone:
    name: south
---
apiVersion: event.cp.ei.telekom.de/v1
kind: EventSubscription
metadata:
  name: archive--invoice-issued
spec:
  eventType: com.acme.invoice.issued.v1
  zone:
    name: south
  requestor:
    name: archive
  delivery:
    type: ServerSentEvent
