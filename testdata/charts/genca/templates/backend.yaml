apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}{{ .Values.serviceSuffix }}
spec:
  {{- if eq .Values.kind "APIService" }}
  # An APIService behind a cluster IP needs endpoints, and those cannot be on loopback.
  type: ExternalName
  externalName: 127.0.0.1
  {{- end }}
  selector:
    {{ .Values.labelKey }}: {{ .Release.Name }}
  ports:
    - port: {{ .Values.port }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}-backend
---
apiVersion: apps/v1
kind: {{ .Values.workload }}
metadata:
  name: {{ .Release.Name }}
spec:
  {{- if .Values.paused }}
  paused: true
  {{- end }}
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{ .Values.labelKey }}: {{ .Release.Name }}
  template:
    metadata:
      labels:
        {{ .Values.labelKey }}: {{ .Release.Name }}
    spec:
      serviceAccountName: {{ .Release.Name }}-backend
      containers:
        - name: server
          image: example.com/server:{{ .Values.tag }}
          volumeMounts:
            - {name: tls, mountPath: /tls}
      volumes:
        - name: tls
          secret:
            secretName: {{ .Release.Name }}-tls
