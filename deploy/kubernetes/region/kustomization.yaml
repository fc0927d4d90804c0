apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [servers.yaml, replicator.yaml]
images:
  - {name: weir, newName: your-registry/weir, newTag: 0.1.0}
configMapGenerator:
  - name: weir-env
    literals: [WEIR_REGION=us-east, WEIR_CONFIG=/etc/weir/weir.yaml, WEIR_LOG_FORMAT=json]
