apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: tensift
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: tensift}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 75}
  behavior:
    scaleUp:
      # The old pods stay busy for --max-connection-age after a new one is ready.
      policies: [{type: Percent, value: 100, periodSeconds: 120}]
