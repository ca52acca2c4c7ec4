apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tensift
spec:
  serviceName: tensift-residents
  replicas: 2
  podManagementPolicy: Parallel
  template:
    spec:
      containers:
        - name: tensiftd
          env:
            - {name: TENSIFT_DATA_DIR, value: /data}
            - {name: TENSIFT_STORE_LIMIT, $patch: delete}
            # No other pod can take this one's callers.
            - {name: TENSIFT_MAX_CONNECTION_AGE, value: "0"}
            - {name: TENSIFT_DRAIN_DELAY, value: 0s}
          resources:
            requests: {cpu: 2, memory: 8Gi}
            limits: {cpu: 4, memory: 8Gi}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        # Three times the store, and some more: see docs/durability.md.
        resources:
          requests: {storage: 24Gi}
