  # Excerpt: spec.gateways and spec.presets only. Preset urls and
  # identityProviderRef are omitted for brevity; both are required.
  gateways:
    - name: standard
      admin:
        identityProviderRef: primary
        url: https://gateway-admin.example.com
    - name: ai
      admin:
        identityProviderRef: primary
        url: https://ai-gateway-admin.example.com
  presets:
    - name: default
      type: API
      default: true
      gatewayRef: standard
    - name: events
      type: Event
      default: true
      gatewayRef: standard
    - name: ai
      type: AI
      default: true
      gatewayRef: ai
