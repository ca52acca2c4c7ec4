# Servers that hold tensors. Each pod has a name and a volume of its own, and callers pick the pod.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
nameSuffix: -residents
labels:
  - pairs:
      app.kubernetes.io/component: residents
    includeSelectors: true
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: replace, path: /kind, value: StatefulSet}
      - {op: remove, path: /spec/strategy}
  - target: {kind: StatefulSet}
    path: stateful-set.yaml
  - path: service.yaml
  # Scaling down would take tensors away.
  - patch: |
      $patch: delete
      apiVersion: autoscaling/v2
      kind: HorizontalPodAutoscaler
      metadata: {name: tensift}
