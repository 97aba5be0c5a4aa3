apiVersion: tcp.ei.telekom.de/v1
kind: Rover
metadata: {name: archive}
spec:
  zone: west
  ipRestrictions: {allow: [127.0.0.2]}
  subscriptions:
    - basePath: /orders/v1
