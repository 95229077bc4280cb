{{- if .Values.fail }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-failure
  annotations:
    helm.sh/hook: {{ .Values.failAt }}
data:
  not a valid key: ""
{{- end }}
