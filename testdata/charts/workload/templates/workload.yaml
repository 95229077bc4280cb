{{- $isJob := eq .Values.kind "Job" }}
apiVersion: {{ ternary "batch/v1" "apps/v1" $isJob }}
kind: {{ .Values.kind }}
metadata:
  name: {{ .Release.Name }}
spec:
  {{- with .Values.spec }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
  {{- if not $isJob }}
  selector:
    matchLabels:
      app: {{ .Release.Name }}
  {{- end }}
  template:
    metadata:
      labels:
        app: {{ .Release.Name }}
    spec:
      {{- with .Values.account }}
      {{ $.Values.accountField }}: {{ . }}
      {{- end }}
      restartPolicy: {{ ternary "Never" "Always" $isJob }}
      containers:
        - name: app
          image: example.com/app:1
