apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: guard
webhooks:
  - name: guard.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      url: https://guard.example.com/
      caBundle: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJLakNCMHFBREFnRUNBZ0VCTUFvR0NDcUdTTTQ5QkFNQ01CVXhFekFSQmdOVkJBTU1DbVY0WVcxd2JHVXQKWTJFd0hoY05NakF3TVRBeE1EQXdNREF3V2hjTk1qVXdNVEF4TURBd01EQXdXakFWTVJNd0VRWURWUVFEREFwbAplR0Z0Y0d4bExXTmhNRmt3RXdZSEtvWkl6ajBDQVFZSUtvWkl6ajBEQVFjRFFnQUU2ZHVFaVRhSmVoMGFWUTRrClZYT2o3TUlrWWtEdG9Ud3o0Ujd6R28zZ2NndmMxdnpicDJvZDNKL0VCNGlIZ2YxZUYzaEZ6cWMza2tjWFhLWkEKeDFOUlE2TVRNQkV3RHdZRFZSMFRBUUgvQkFVd0F3RUIvekFLQmdncWhrak9QUVFEQWdOSEFEQkVBaUFvclAwcQo2L0FRZjhwRk1tWitZaDZZSDlKU1REZGd2enNXamxsZi9vYW1MQUlnWHllNXpCYzVEZFRTbktWbFhUZzFTWER4CjVsYTUwUlVwcU5VNTJQeWZJcFU9Ci0tLS0tRU5EIENFUlRJRklDQVRFLS0tLS0K
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1.example.com
spec:
  group: example.com
  version: v1
  insecureSkipTLSVerify: true
  service: {name: guard, namespace: apps}
---
apiVersion: v1
kind: Service
metadata: {name: guard, namespace: apps}
spec:
  type: ClusterIP
  ports:
    - port: 443
      nodePort: 30443
