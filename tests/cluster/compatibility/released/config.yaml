rules:
  insecure-api-service: note
  cert-expiring: "off"
  orphaned-field: warning
  exported-metadata: error
ignore:
  - rule: cert-expired
    object: "ValidatingWebhookConfiguration/gu*"
    reason: it is replaced by hand
  - path: "vendor/**"
trust:
  - object: "APIService/v2.example.com"
    source: controller
  - object: "ValidatingWebhookConfiguration/guard"
    secret: guard-tls
    keys: {cert: cert.pem, key: key.pem, ca: ca.pem}
charts:
  - path: charts/demo
    values: [[], [ci/tls.yaml]]
    apiVersions: [cert-manager.io/v1]
    kubeVersion: "1.30"
