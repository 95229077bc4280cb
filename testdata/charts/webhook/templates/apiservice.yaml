{{- if eq .Values.kind "APIService" }}
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1.{{ .Release.Name }}.caulk.test
  {{- include "webhook.annotations" . }}
spec:
  group: {{ .Release.Name }}.caulk.test
  version: v1
  groupPriorityMinimum: 100
  versionPriority: 100
  {{- include "webhook.clientConfig" . | nindent 2 }}
{{- end }}
