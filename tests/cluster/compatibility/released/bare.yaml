apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: guard
webhooks:
  - name: guard.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: guard, namespace: apps}
---
apiVersion: v1
kind: Service
metadata: {name: guard, namespace: apps}
spec:
  selector: {app: guard}
  ports:
    - port: 443
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: guard, namespace: apps}
spec:
  selector:
    matchLabels: {app: guard}
  template:
    metadata:
      labels: {app: guard}
    spec:
      containers:
        - name: server
          image: example.com/guard:1.0
          volumeMounts:
            - {name: certs, mountPath: /certs}
      volumes:
        - name: certs
          secret: {secretName: guard-tls}
