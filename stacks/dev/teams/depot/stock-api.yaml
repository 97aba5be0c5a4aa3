# Optional. It gives the exposure of /depot/stock/v3 its title, its version and the scopes that may be named.
openapi: 3.1.0
info:
  title: Stock
  version: 3.2.0
servers:
  - url: https://api.example.com/depot/stock/v3
paths:
  /items:
    get:
      responses:
        "200":
          description: The items in stock.
components:
  securitySchemes:
    gateway:
      type: oauth2
      flows:
        clientCredentials:
          tokenUrl: https://idp.example.com/token
          scopes:
            read: Look at the stock.
            write: Change the stock.
