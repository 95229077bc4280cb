{{- if .Values.randomSecret }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
data:
  password: {{ randAlphaNum 20 | b64enc }}
  token: {{ randAlphaNum 20 | b64enc }}
{{- end }}
