# yaml-language-server: $schema=../../../schema.json
# A Rover is one application, and its folder names its team. This one gets the Keycloak client `orders--checkout`.
apiVersion: tcp.ei.telekom.de/v1
kind: Rover
metadata:
  name: checkout
spec:
  zone: north
  exposures:
    - eventType: com.example.order.placed.v1
      approval: SIMPLE # each subscription waits for `zonemesh approve`,
      trustedTeams: # except those of these teams
        - team: shipping
    - basePath: /orders/v1
      upstream: https://checkout.orders.example.com/api
      approval: AUTO
---
apiVersion: tcp.ei.telekom.de/v1
kind: EventSpecification
metadata:
  name: order-placed
spec:
  type: com.example.order.placed.v1
  version: 1.0.0
