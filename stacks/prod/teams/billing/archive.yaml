apiVersion: tcp.ei.telekom.de/v1
kind: Rover
metadata:
  name: archive
spec:
  zone: south
  subscriptions:
    - eventType: com.acme.invoice.issued.v1
      deliveryType: sse
