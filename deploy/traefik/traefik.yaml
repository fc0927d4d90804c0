# Traefik's own settings. Run it from this folder: traefik --configFile traefik.yaml
global:
  checkNewVersion: false
  sendAnonymousUsage: false
entryPoints:
  web:
    address: 127.0.0.1:8000
providers:
  file:
    filename: ./routes.yaml
