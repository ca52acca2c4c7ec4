apiVersion: v1
kind: Service
metadata:
  name: tensift
spec:
  clusterIP: None
  # A pod's name then resolves while it loads its tensors, and no resolver caches its absence.
  publishNotReadyAddresses: true
