{{- if eq .Values.patcher "job" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}-job
  {{- include "webhook.patchHook" . }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-patch
  {{- include "webhook.patchHook" . }}
spec:
  template:
    spec:
      serviceAccountName: {{ .Release.Name }}-job
      restartPolicy: Never
      containers:
        - name: patch
          image: example.com/certgen:1
          args: [patch, "--webhook-name={{ .Release.Name }}"]
{{- end }}
