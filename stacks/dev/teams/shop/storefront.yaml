apiVersion: tcp.ei.telekom.de/v1
kind: Rover
metadata:
  name: storefront
spec:
  zone: dataplane3
  subscriptions:
    # The storefront calls its own zone's gateway, where a proxy route leads to dataplane1.
    - basePath: /depot/stock/v3
      name: storefront--stock
    # `zonemesh status stacks/dev --application storefront` shows the URL of the stream.
    - eventType: com.acme.parcel.shipped.v2
      name: storefront--parcel-shipped
      scopes: [all]
      deliveryType: sse
