# Resident tensors on a GPU. Tensors that come with each call gain little from one.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../residents
nameSuffix: -gpu
labels:
  - pairs:
      app.kubernetes.io/component: residents-gpu
    includeSelectors: true
patches:
  - target: {kind: StatefulSet}
    path: stateful-set.yaml
