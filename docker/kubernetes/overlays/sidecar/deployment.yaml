apiVersion: apps/v1
kind: Deployment
metadata:
  name: tensift
spec:
  template:
    spec:
      initContainers:
        - name: tensiftd
          restartPolicy: Always
          env:
            - $patch: replace
            - {name: TENSIFT_LISTEN, value: "unix:/run/tensift/socket"}
            - {name: TENSIFT_LOG_FORMAT, value: json}
            - {name: TENSIFT_MAX_CONNECTION_AGE, value: "0"}
          ports:
            - {containerPort: 50051, $patch: delete}
          # The program starts once this has passed.
          startupProbe:
            httpGet: {path: /readyz}
          volumeMounts:
            - $patch: replace
            - {name: socket, mountPath: /run/tensift}
            - {name: data, mountPath: /data}
      containers:
        # Put your own program here. It must run as the pod's user, who owns the socket.
        - name: program
          image: tensift
          imagePullPolicy: IfNotPresent
          command: [tensift, loadtest, --shape, "1048576", --rate, "1", --duration, 1h]
          env:
            - {name: TENSIFT_SERVER, value: "unix:/run/tensift/socket"}
          # Shared memory counts against this container's limit.
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: socket, mountPath: /run/tensift}
      volumes:
        - $patch: replace
        - {name: socket, emptyDir: {}}
        # Tensors outlast a restart of either container, but not the pod.
        - {name: data, emptyDir: {}}
