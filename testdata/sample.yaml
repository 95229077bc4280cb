# A rendered chart with two faults. Its server makes a CA at start-up and patches
# the webhook, yet the chart hard-codes another. Its Service has kept a nodePort.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: guard
webhooks:
  - name: guard.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    rules:
      - apiGroups: [example.com]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [widgets]
    clientConfig:
      service: {name: guard, namespace: apps}
      caBundle: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJlekNDQVNHZ0F3SUJBZ0lVR1JkZnRwMks2Z0x4NmFreWdMY3I5REtSUENnd0NnWUlLb1pJemowRUF3SXcKRXpFUk1BOEdBMVVFQXd3SVozVmhjbVF0WTJFd0hoY05Nall4TWpJMU1EWTFNRFV6V2hjTk5EWXhNakl3TURZMQpNRFV6V2pBVE1SRXdEd1lEVlFRRERBaG5kV0Z5WkMxallUQlpNQk1HQnlxR1NNNDlBZ0VHQ0NxR1NNNDlBd0VICkEwSUFCS0IvWHN4amJxK2RyeXdmbUZzK0h2QXBTV1pjdWdZRmV1LzM2cEpDT3lzT1RUZGltQ0pJRElOcHJjaXkKQ1VtbHVzQWFINmU3TVpPWGgrU0p4NkpDekNlalV6QlJNQjBHQTFVZERnUVdCQlMyYTd0a1JLb0hnZVg2TXNkVwpnYzh1YXI5SXdqQWZCZ05WSFNNRUdEQVdnQlMyYTd0a1JLb0hnZVg2TXNkV2djOHVhcjlJd2pBUEJnTlZIUk1CCkFmOEVCVEFEQVFIL01Bb0dDQ3FHU000OUJBTUNBMGdBTUVVQ0lDT3lVT2svT0srZGF5TTRuek10WUd4ZjNqREMKWDdpaSszNFZoU2JZY3JyVkFpRUFwNCtQeStmaUUrbnZQR1E4UjRMZDV0TXV0R2tYTld3cmExVlo1eHd1YUVNPQotLS0tLUVORCBDRVJUSUZJQ0FURS0tLS0tCg==
---
apiVersion: v1
kind: Service
metadata: {name: guard, namespace: apps}
spec:
  type: ClusterIP
  selector: {app: guard}
  ports:
    - port: 443
      targetPort: 8443
      nodePort: 30443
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
      serviceAccountName: guard
      containers:
        - name: server
          image: example.com/guard:1.0
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: guard, namespace: apps}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: guard}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [guard]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: guard}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: guard}
subjects:
  - {kind: ServiceAccount, name: guard, namespace: apps}
