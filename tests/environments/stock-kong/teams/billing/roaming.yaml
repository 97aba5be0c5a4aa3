apiVersion: tcp.ei.telekom.de/v1
kind: Rover
metadata: {name: roaming}
spec:
  zone: west
  failoverEnabled: true
  subscriptions:
    - basePath: /orders/v1
      failover: {enabled: true}
