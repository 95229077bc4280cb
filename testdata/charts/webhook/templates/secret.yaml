{{- if .Values.secretData }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-{{ .Values.secretSuffix }}
type: kubernetes.io/tls
data: {{- toYaml .Values.secretData | nindent 2 }}
{{- end }}
