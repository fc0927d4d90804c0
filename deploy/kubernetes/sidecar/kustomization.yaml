apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../region, app.yaml]
images:
  - {name: weir, newName: your-registry/weir, newTag: 0.1.0}
