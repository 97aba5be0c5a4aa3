apiVersion: application.cp.ei.telekom.de/v1
kind: Application
metadata:
  name: storefront
spec:
  team: shop
  teamEmail: shop@example.com
  zone:
    name: west
---
apiVersion: event.cp.ei.telekom.de/v1
kind: EventSubscription
metadata:
  name: storefront--parcel-shipped
spec:
  eventType: com.acme.parcel.shipped.v2
  zone:
    name: west
  requestor:
    name: storefront
  delivery:
    type: ServerSentEvent
---
apiVersion: api.cp.ei.telekom.de/v1
kind: ApiSubscription
metadata:
  name: storefront--parcels
spec:
  apiBasePath: /logistics/parcels/v1
  zone:
    name: west
  requestor:
    application:
      name: storefront
