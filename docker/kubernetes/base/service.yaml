apiVersion: v1
kind: Service
metadata:
  name: tensift
spec:
  selector: {app.kubernetes.io/name: tensift}
  ports:
    # A mesh or a gateway would take a port named grpc for plain text.
    - {name: tls, port: 50051, targetPort: grpc}
