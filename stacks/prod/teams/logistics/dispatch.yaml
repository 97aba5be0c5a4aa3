apiVersion: application.cp.ei.telekom.de/v1
kind: Application
metadata:
  name: dispatch
spec:
  team: logistics
  teamEmail: logistics@example.com
  zone:
    name: north
---
apiVersion: event.cp.ei.telekom.de/v1
kind: EventType
metadata:
  name: com-acme-parcel-shipped-v2
spec:
  type: com.acme.parcel.shipped.v2
  version: 2.4.1
---
apiVersion: event.cp.ei.telekom.de/v1
kind: EventExposure
metadata:
  name: dispatch--parcel-shipped
spec:
  eventType: com.acme.parcel.shipped.v2
  zone:
    name: north
  provider:
    name: dispatch
  visibility: World
  approval:
    strategy: Auto
---
apiVersion: api.cp.ei.telekom.de/v1
kind: ApiExposure
metadata:
  name: dispatch--parcels
  labels:
    cp.ei.telekom.de/application: dispatch
spec:
  apiBasePath: /logistics/parcels/v1
  zone:
    name: north
  upstreams:
    - url: https://dispatch.logistics.example.com/api
  visibility: World
  approval:
    strategy: FourEyes
    trustedTeams: [shop]
  traffic:
    failover:
      zones:
        - name: south
    rateLimit:
      subscriberRateLimit:
        default:
          limits:
            second: 20
---
apiVersion: event.cp.ei.telekom.de/v1
kind: EventSubscription
metadata:
  name: dispatch--invoice-issued
spec:
  eventType: com.acme.invoice.issued.v1
  zone:
    name: north
  requestor:
    name: dispatch
  delivery:
    callback: https://dispatch.logistics.example.com/events
