apiVersion: tcp.ei.telekom.de/v1
kind: Rover
metadata: {name: basket}
spec:
  zone: north
  subscriptions:
    - basePath: /orders/v1
    - basePath: /basic/v1
    - basePath: /total/v1
    - basePath: /each/v1
    - basePath: /balanced/v1
    - basePath: /breaker/v1
