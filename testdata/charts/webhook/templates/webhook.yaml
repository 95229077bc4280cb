{{- if eq .Values.kind "ValidatingWebhookConfiguration" }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: {{ .Release.Name }}
  {{- include "webhook.annotations" . }}
webhooks:
  - name: {{ .Values.webhookName }}
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: {{ .Values.failurePolicy }}
    clientConfig: {{- include "webhook.clientConfig" . | nindent 6 }}
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ .Release.Namespace }}
    objectSelector:
      matchLabels:
        probe: "true"
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}
{{- end }}
