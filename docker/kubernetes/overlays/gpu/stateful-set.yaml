apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tensift-residents
spec:
  serviceName: tensift-residents-gpu
  replicas: 1
  template:
    spec:
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: tensiftd
          env:
            # With no usable GPU the pod fails and says why, where `auto` would run on the CPU.
            - {name: TENSIFT_DEVICE, value: cuda}
          resources:
            limits: {nvidia.com/gpu: 1}
