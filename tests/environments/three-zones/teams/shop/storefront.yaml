apiVersion: application.cp.ei.telekom.de/v1
kind: Application
metadata:
  name: storefront
spec:
  team: shop
  teamEmail: shop@example.com
  zone:
    name: dataplane3
---
# The storefront calls its own zone's gateway, where a proxy route leads to dataplane1.
apiVersion: api.cp.ei.telekom.de/v1
kind: ApiSubscription
metadata:
  name: storefront--stock
spec:
  apiBasePath: /depot/stock/v3
  zone:
    name: dataplane3
  requestor:
    application:
      name: storefront
---
# `zonemesh status stacks/dev --application storefront` shows the URL of the stream.
apiVersion: event.cp.ei.telekom.de/v1
kind: EventSubscription
metadata:
  name: storefront--parcel-shipped
spec:
  eventType: com.acme.parcel.shipped.v2
  zone:
    name: dataplane3
  requestor:
    kind: Application
    name: storefront
  scopes: [all]
  delivery:
    type: ServerSentEvent
