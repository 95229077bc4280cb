{{- if .Values.patcher }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}
  {{- include "webhook.patchHook" . }}
rules:
  - apiGroups: [admissionregistration.k8s.io, apiextensions.k8s.io, apiregistration.k8s.io]
    resources: [{{ lower .Values.kind }}s]
    verbs: [get, update, patch]
    {{- if .Values.roleNamesIt }}
    resourceNames: [{{ .Release.Name }}]
    {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ .Release.Name }}
  {{- include "webhook.patchHook" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ .Release.Name }}}
subjects:
  - kind: ServiceAccount
    namespace: {{ .Release.Namespace }}
    name: {{ .Release.Name }}-{{ .Values.patcher }}
{{- end }}
