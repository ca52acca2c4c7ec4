# A server in the pod of the program that uses it. They share a socket, and through that memory.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
nameSuffix: -sidecar
labels:
  - pairs:
      app.kubernetes.io/component: sidecar
    includeSelectors: true
patches:
  # A sidecar starts before the program, and stops after it.
  - target: {kind: Deployment}
    patch: |
      - {op: move, from: /spec/template/spec/containers, path: /spec/template/spec/initContainers}
  - path: deployment.yaml
  # Nothing outside the pod calls it.
  - target: {kind: Service|PodDisruptionBudget|HorizontalPodAutoscaler}
    patch: |
      $patch: delete
      kind: Any
      metadata: {name: any}
