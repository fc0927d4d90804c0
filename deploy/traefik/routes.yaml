# Traefik in front of an application, asking Weir about each request. docs/proxies.md explains it.
http:
  routers:
    app:
      rule: PathPrefix(`/`)
      middlewares: [weir]
      service: app
  services:
    app:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:3000
  middlewares:
    weir:
      chain:
        middlewares: [weir-before, weir-ask, weir-after]
    weir-before:
      headers:
        customRequestHeaders:
          X-Weir-Token: '{{ env "WEIR_API_TOKEN" }}'
          # Each header that Weir maps, and that a client must not choose. Empty removes it.
          X-Plan: ""
    weir-ask:
      forwardAuth:
        address: http://127.0.0.1:8080/v1/forward-auth
        # Traefik then writes the X-Forwarded headers itself, whatever the client sent.
        trustForwardHeader: false
        authRequestHeaders: [X-Weir-Token, X-Api-Key]
    # The application has no use for the token.
    weir-after:
      headers:
        customRequestHeaders:
          X-Weir-Token: ""
