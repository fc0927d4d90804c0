# Envoy in front of an application, asking Weir about each request. docs/envoy.md explains it.
static_resources:
  listeners:
    - address:
        socket_address: {address: 127.0.0.1, port_value: 8000}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: edge
                # The address is the connection's, whatever X-Forwarded-For says.
                use_remote_address: true
                # Weir refuses a call over 64 KiB, and Envoy would then let the request in.
                max_request_headers_kb: 32
                route_config:
                  virtual_hosts:
                    - name: app
                      domains: ["*"]
                      request_headers_to_remove: [x-plan]
                      routes:
                        - match: {prefix: /}
                          route: {cluster: app}
                      # One descriptor, with all that the rules may look at.
                      rate_limits:
                        - actions:
                            - remote_address: {}
                            - request_headers: {header_name: ":method", descriptor_key: method}
                            - request_headers: {header_name: ":path", descriptor_key: path}
                            - request_headers: {header_name: x-api-key, descriptor_key: api_key, skip_if_absent: true}
                http_filters:
                  - name: envoy.filters.http.ratelimit
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
                      domain: edge
                      timeout: 1s
                      # While Weir is down, requests pass.
                      failure_mode_deny: false
                      rate_limit_service:
                        transport_api_version: V3
                        grpc_service:
                          envoy_grpc: {cluster_name: weir}
                          initial_metadata:
                            - {key: x-weir-token, value: YOUR_WEIR_API_TOKEN}
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
  clusters:
    - name: weir
      connect_timeout: 0.25s
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config: {http2_protocol_options: {}}
      load_assignment:
        cluster_name: weir
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: {address: 127.0.0.1, port_value: 8080}
    - name: app
      load_assignment:
        cluster_name: app
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: {address: 127.0.0.1, port_value: 3000}
