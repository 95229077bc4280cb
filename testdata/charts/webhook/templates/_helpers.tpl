{{- define "webhook.clientConfig" -}}
service:
  namespace: {{ .Release.Namespace }}
  name: {{ .Release.Name }}
  port: {{ .Values.port }}
{{- if kindIs "string" .Values.caBundle }}
caBundle: {{ quote .Values.caBundle }}
{{- end }}
{{- end }}

{{- define "webhook.annotations" -}}
{{- with .Values.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
{{- end }}
{{- end }}

{{- define "webhook.patchHook" -}}
{{- if eq .Values.patcher "job" }}
  annotations:
    helm.sh/hook: post-install
{{- end }}
{{- end }}
