# Replicas that hold no tensors, behind one Service: see docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
  - disruption-budget.yaml
  - autoscaler.yaml
# Each overlay has a component of its own, so that all can share a namespace.
labels:
  - pairs:
      app.kubernetes.io/component: replica
    includeSelectors: true
