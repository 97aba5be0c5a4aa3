apiVersion: tcp.ei.telekom.de/v1
kind: Rover
metadata: {name: invoicing}
spec:
  zone: west
  subscriptions:
    - basePath: /orders/v1
    - basePath: /total/v1
    - basePath: /each/v1
    - basePath: /standby/v1
    - basePath: /basic/v1
      security: {basicAuth: {username: billing, password: $<env:TEAM_BILLING__BACKEND>}}
