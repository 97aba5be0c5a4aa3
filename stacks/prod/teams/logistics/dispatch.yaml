apiVersion: tcp.ei.telekom.de/v1
kind: Rover
metadata:
  name: dispatch
spec:
  zone: north
  exposures:
    - eventType: com.acme.parcel.shipped.v2
      visibility: WORLD
      approval: AUTO
    - basePath: /logistics/parcels/v1
      upstream: https://dispatch.logistics.example.com/api
      visibility: WORLD
      approval: FOUREYES
      trustedTeams:
        - team: shop
      failover:
        zones: [south]
      rateLimit:
        consumerDefault:
          second: 20
  subscriptions:
    - eventType: com.acme.invoice.issued.v1
      callback: https://dispatch.logistics.example.com/events
---
apiVersion: tcp.ei.telekom.de/v1
kind: EventSpecification
metadata:
  name: com-acme-parcel-shipped-v2
spec:
  type: com.acme.parcel.shipped.v2
  version: 2.4.1
