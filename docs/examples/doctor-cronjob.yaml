# Runs `caulk doctor` every hour, with the least rights that let it see everything.
# The Job fails when calls fail or soon will, so alert on failed Jobs and read the log.
apiVersion: v1
kind: Namespace
metadata:
  name: caulk
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: caulk-doctor
  namespace: caulk
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: caulk-doctor
rules:
  # The objects with a CA bundle. `--fix` also needs `patch` on these.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [list]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [list]
  # Their backends. `--probe forward` also needs `get` and `create` on pods/portforward.
  - apiGroups: [""]
    resources: [endpoints, namespaces, services]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods, serviceaccounts]
    verbs: [list]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, statefulsets]
    verbs: [list]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [list]
  - apiGroups: [cert-manager.io]
    resources: [certificates, clusterissuers, issuers]
    verbs: [get]
  # Serving certificates and Helm's release records. This rule can read every Secret in the
  # cluster. Without it doctor still judges each bundle by a handshake, but cannot tell which CA is
  # the right one, or that a pod has missed a renewal.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: caulk-doctor
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: caulk-doctor
subjects:
  - kind: ServiceAccount
    name: caulk-doctor
    namespace: caulk
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: caulk-doctor
  namespace: caulk
spec:
  schedule: "17 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0
      activeDeadlineSeconds: 600
      template:
        spec:
          serviceAccountName: caulk-doctor
          restartPolicy: Never
          containers:
            - name: doctor
              # Replace this with an image of your own that has caulk on its PATH.
              image: registry.example.com/caulk:0.3.0
              command: [caulk]
              args: [doctor, --probe, direct]
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
                readOnlyRootFilesystem: true
                runAsNonRoot: true
                runAsUser: 65532
                seccompProfile: {type: RuntimeDefault}
