apiVersion: tcp.ei.telekom.de/v1
kind: Rover
metadata:
  name: storefront
spec:
  zone: west
  subscriptions:
    - eventType: com.acme.parcel.shipped.v2
      deliveryType: sse
    - basePath: /logistics/parcels/v1
