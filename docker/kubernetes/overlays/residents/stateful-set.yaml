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
      # Changed tensors are saved after --grace-period.
      terminationGracePeriodSeconds: 300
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
        # Twice the memory, since a save writes the new file before it drops the old.
        resources:
          requests: {storage: 16Gi}
