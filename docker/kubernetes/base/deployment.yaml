apiVersion: apps/v1
kind: Deployment
metadata:
  name: tensift
spec:
  # The autoscaler owns `replicas`.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  selector:
    matchLabels: {app.kubernetes.io/name: tensift}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tensift}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9090"
    spec:
      # A Service named tensift would fill the environment with TENSIFT_* variables.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # More than --drain-delay and --grace-period together.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: tensift}
      containers:
        - name: tensiftd
          image: tensift
          imagePullPolicy: IfNotPresent
          env:
            - {name: TENSIFT_TOKEN_FILE, value: /etc/tensift/tokens/tokens}
            - {name: TENSIFT_TLS_CERT, value: /etc/tensift/tls/tls.crt}
            - {name: TENSIFT_TLS_KEY, value: /etc/tensift/tls/tls.key}
            - {name: TENSIFT_LOG_FORMAT, value: json}
            # A Service balances connections, not calls, so a new pod gets only those who reconnect.
            - {name: TENSIFT_MAX_CONNECTION_AGE, value: 1m}
            # A tensor stored on one pod would be missing from the next, so they take none.
            - {name: TENSIFT_STORE_LIMIT, value: "0"}
            - {name: TENSIFT_DATA_DIR, value: ""}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: admin, containerPort: 9090}
          # The kubelet's gRPC probe cannot speak TLS, and the admin port is plain HTTP.
          startupProbe:
            httpGet: {port: admin, path: /livez}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {port: admin, path: /livez}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {port: admin, path: /readyz}
            periodSeconds: 2
            timeoutSeconds: 2
          # The server sizes its workers and its own memory limit to fit the limits.
          resources:
            requests: {cpu: 1, memory: 2Gi}
            limits: {cpu: 2, memory: 2Gi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          # Whole folders, since a file mounted with subPath is never renewed.
          volumeMounts:
            - {name: tokens, mountPath: /etc/tensift/tokens, readOnly: true}
            - {name: tls, mountPath: /etc/tensift/tls, readOnly: true}
      volumes:
        - name: tokens
          secret: {secretName: tensift-tokens, defaultMode: 0440}
        - name: tls
          secret: {secretName: tensift-tls, defaultMode: 0440}
