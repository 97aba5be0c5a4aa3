apiVersion: tcp.ei.telekom.de/v1
kind: Rover
metadata:
  name: ledger
spec:
  zone: dataplane1
  exposures:
    # Served from dataplane1, and from dataplane2 while dataplane1 is unhealthy.
    - basePath: /depot/stock/v3
      upstream: https://ledger.depot.example.com/rest
      visibility: WORLD
      approval: SIMPLE
      trustedTeams:
        - team: shop
      failover:
        zones: [dataplane2]
      security:
        claims:
          aud:
            valueFrom: ProviderClientId
  subscriptions:
    # In the backend zone: the callback passes one gateway.
    - eventType: com.acme.parcel.shipped.v2
      scopes: [all]
      callback: https://ledger.depot.example.com/events
