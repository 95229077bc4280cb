{{- /* Everything that shares the generated certificates has to be in one template. */}}
{{- $service := print .Release.Name .Values.serviceSuffix }}
{{- $host := printf "%s.%s.svc" $service .Release.Namespace }}
{{- $ca := dict }}
{{- $pair := dict }}
{{- if .Values.leafAsBundle }}
  {{- $pair = genSelfSignedCert $host nil (list $host) 365 }}
  {{- $ca = $pair }}
{{- else }}
  {{- if .Values.signingCA }}
    {{- $ca = buildCustomCert .Values.signingCA.cert .Values.signingCA.key }}
  {{- else }}
    {{- $ca = genCA "generated-ca" 365 }}
  {{- end }}
  {{- $pair = genSignedCert $host nil (list $host) 365 $ca }}
  {{- if .Values.pinLeaf }}{{ $ca = $pair }}{{ end }}
{{- end }}
{{- $generated := dict "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) "ca.crt" (b64enc $ca.Cert) }}
{{- $data := .Values.secretData | default $generated }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-tls
  {{- with .Values.secretHook }}
  annotations:
    helm.sh/hook: {{ . }}
  {{- end }}
type: kubernetes.io/tls
data: {{- merge (dict) $data .Values.extraData | toYaml | nindent 2 }}

{{- if .Values.clientSecret }}
{{- $client := genSignedCert "client" nil (list "client") 365 $ca }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-client
  {{- with .Values.clientSecretHook }}
  annotations:
    helm.sh/hook: {{ . }}
  {{- end }}
type: kubernetes.io/tls
data:
  tls.crt: {{ b64enc $client.Cert }}
  tls.key: {{ b64enc $client.Key }}
  ca.crt: {{ b64enc $ca.Cert }}
{{- end }}

{{- if eq .Values.kind "APIService" }}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1.{{ .Release.Name }}.caulk.test
spec:
  group: {{ .Release.Name }}.caulk.test
  version: v1
  groupPriorityMinimum: 100
  versionPriority: 100
  service: {namespace: {{ .Release.Namespace }}, name: {{ $service }}, port: {{ .Values.port }}}
  caBundle: {{ get $data "ca.crt" }}
{{- else }}
{{- range ternary (list "Validating" "Mutating") (list "Validating") (gt (int .Values.webhooks) 1) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ . }}WebhookConfiguration
metadata:
  name: {{ $.Release.Name }}
webhooks:
  {{- range until (int $.Values.webhooks) }}
  - name: check{{ . }}.caulk.test
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {namespace: {{ $.Release.Namespace }}, name: {{ $service }}, port: {{ $.Values.port }}}
      caBundle: {{ get $data "ca.crt" }}
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ $.Release.Namespace }}
    objectSelector:
      matchLabels:
        probe: "true"
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}
  {{- end }}
{{- end }}
{{- end }}
