apiVersion: tcp.ei.telekom.de/v1
kind: Rover
metadata:
  name: notifier
spec:
  zone: dataplane3
  subscriptions:
    # Horizon calls the gateway of dataplane1, which calls that of dataplane3, which calls the notifier.
    - eventType: com.acme.parcel.shipped.v2
      name: notifier--parcel-shipped # for commands; left out, it is notifier--com-acme-parcel-shipped-v2
      scopes: [express]
      callback: https://notifier.shop.example.com/events
