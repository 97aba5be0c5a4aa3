apiVersion: application.cp.ei.telekom.de/v1
kind: Application
metadata:
  name: invoicing
spec:
  team: billing
  teamEmail: billing@example.com
  zone:
    name: east
---
apiVersion: event.cp.ei.telekom.de/v1
kind: EventType
metadata:
  name: com-acme-invoice-issued-v1
spec:
  type: com.acme.invoice.issued.v1
  version: 1.0.0
---
apiVersion: event.cp.ei.telekom.de/v1
kind: EventExposure
metadata:
  name: invoicing--invoice-issued
spec:
  eventType: com.acme.invoice.issued.v1
  zone:
    name: east
  provider:
    name: invoicing
  visibility: Enterprise
  approval:
    strategy: Simple
    trustedTeams: [logistics]
---
apiVersion: event.cp.ei.telekom.de/v1
kind: EventSubscription
metadata:
  name: invoicing--parcel-shipped
spec:
  eventType: com.acme.parcel.shipped.v2
  zone:
    name: east
  requestor:
    name: invoicing
  delivery:
    callback: https://invoicing.billing.example.com/events
