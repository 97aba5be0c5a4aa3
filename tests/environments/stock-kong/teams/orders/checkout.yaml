apiVersion: tcp.ei.telekom.de/v1
kind: Rover
metadata: {name: checkout}
spec:
  zone: north
  exposures:
    - basePath: /orders/v1
      approval: Auto
      upstream: http://checkout.localhost:27001/orders
      removeHeaders: [X-Secret]
    - basePath: /basic/v1
      approval: Auto
      upstream: http://checkout.localhost:27001/basic
      security: {basicAuth: {username: gateway, password: $<env:TEAM_ORDERS__BACKEND>}}
    - basePath: /total/v1
      approval: Auto
      upstream: http://checkout.localhost:27001/total
      rateLimit: {provider: {hour: 5}}
    - basePath: /each/v1
      approval: Auto
      upstream: http://checkout.localhost:27001/each
      rateLimit: {consumerDefault: {hour: 3}}
    - basePath: /balanced/v1
      approval: Auto
      loadBalancing:
        servers:
          - {upstream: "http://checkout.localhost:27001/balanced", weight: 3}
          - {upstream: "http://spare.localhost:27002/balanced", weight: 1}
    - basePath: /breaker/v1
      approval: Auto
      upstream: http://checkout.localhost:27001/breaker
      circuitBreaker: {enabled: true}
    - basePath: /standby/v1
      approval: Auto
      upstream: http://checkout.localhost:27001/standby
      failover: {zones: [south]}
