apiVersion: tcp.ei.telekom.de/v1
kind: Rover
metadata:
  name: invoicing
spec:
  zone: east
  exposures:
    - eventType: com.acme.invoice.issued.v1
      trustedTeams:
        - team: logistics
  subscriptions:
    - eventType: com.acme.parcel.shipped.v2
      callback: https://invoicing.billing.example.com/events
---
apiVersion: tcp.ei.telekom.de/v1
kind: EventSpecification
metadata:
  name: com-acme-invoice-issued-v1
spec:
  type: com.acme.invoice.issued.v1
  version: 1.0.0
