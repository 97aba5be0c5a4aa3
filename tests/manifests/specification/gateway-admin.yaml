gateways:
  - name: standard
    admin:
      identityProviderRef: primary
      url: https://gateway-admin.example.com
