{{- if eq .Values.kind "CustomResourceDefinition" }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.{{ .Release.Name }}.caulk.test
  {{- include "webhook.annotations" . }}
spec:
  group: {{ .Release.Name }}.caulk.test
  scope: Cluster
  names: {kind: Widget, plural: widgets}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
    - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}
  {{- if .Values.converts }}
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig: {{- include "webhook.clientConfig" . | nindent 8 }}
  {{- end }}
{{- end }}
