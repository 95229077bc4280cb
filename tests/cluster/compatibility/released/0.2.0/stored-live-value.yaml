---
# Source: guard/templates/all.yaml
apiVersion: v1
kind: Service
metadata: {name: guard, namespace: apps}
spec:
  selector: {app: guard}
  ports:
    - port: 443
---
# Source: guard/templates/all.yaml
apiVersion: apps/v1
kind: Deployment
metadata: {name: guard, namespace: apps}
spec:
  selector:
    matchLabels: {app: guard}
  template:
    metadata:
      labels: {app: guard}
    spec:
      containers:
        - name: server
          image: example.com/guard:1.0
---
# Source: guard/templates/all.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  annotations:
    caulk/edits: "{\"v\":1,\"fields\":{\"webhooks[guard.example.com].clientConfig.caBundle\":{\"said\":\"8a3c218f46816f3e\",\"copy\":true}}}"
  name: guard
webhooks:
  - name: guard.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: guard, namespace: apps}
      caBundle: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJmakNDQVNPZ0F3SUJBZ0lVRVZLU2tYMXhKSE1wbUd5cE10M0FsbTVQME1rd0NnWUlLb1pJemowRUF3SXcKRXpFUk1BOEdBMVVFQXd3SVkyaGhjblF0WTJFd0lCY05Nall4TWpNeE1ERTFOVE01V2hnUE1qRXlOakV5TURjdwpNVFUxTXpsYU1CTXhFVEFQQmdOVkJBTU1DR05vWVhKMExXTmhNRmt3RXdZSEtvWkl6ajBDQVFZSUtvWkl6ajBECkFRY0RRZ0FFeHh3UlNkczFDMU1HTEZXc2JEOEd2YnR2L3NIZEdDWlgvb2tOcW0rVjFQL2RNZkFWcVVHbnRBdTMKUVkwZWlydVc1TVRJSElPbXlSV2pYbWgzTURQM2NLTlRNRkV3SFFZRFZSME9CQllFRklQYTZPLzJJUFU3ZzBnMwpIZjJnRHdOcWU2c0dNQjhHQTFVZEl3UVlNQmFBRklQYTZPLzJJUFU3ZzBnM0hmMmdEd05xZTZzR01BOEdBMVVkCkV3RUIvd1FGTUFNQkFmOHdDZ1lJS29aSXpqMEVBd0lEU1FBd1JnSWhBSU5iSzRSVURqZnh0NUJzMFlhTC9pSkIKNmVhSDNXSU1qOUFEUUErYVA2SytBaUVBK1k1eDdKcEFIdGVDZHJ3aTJFcENkdm45djczREhESGl6Y281THVmZQpFVzQ9Ci0tLS0tRU5EIENFUlRJRklDQVRFLS0tLS0KLS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJnakNDQVNlZ0F3SUJBZ0lVQytJTmVjdjQybFo4WDdTb3R6cExaOGtyQVFvd0NnWUlLb1pJemowRUF3SXcKRlRFVE1CRUdBMVVFQXd3S2QzSnBkR1Z5Y3kxallUQWdGdzB5TmpFeU16RXdNVFUxTXpsYUdBOHlNVEkyTVRJdwpOekF4TlRVek9Wb3dGVEVUTUJFR0ExVUVBd3dLZDNKcGRHVnljeTFqWVRCWk1CTUdCeXFHU000OUFnRUdDQ3FHClNNNDlBd0VIQTBJQUJFa0NRdXVEc0VjY3dhUXdwU2ZMaHd3Z096SldPNDVBcVZLWllaQkhzZVVkMFlvK3Qyc08KcTNTWDJyaDRycG9QbEZ5ZVdzQzZ2cEEyMWJwbXhBbTZMd2VqVXpCUk1CMEdBMVVkRGdRV0JCUXRORUxJemc4QgpTd3RlZ3FEKzY2enVHVXRDd3pBZkJnTlZIU01FR0RBV2dCUXRORUxJemc4QlN3dGVncUQrNjZ6dUdVdEN3ekFQCkJnTlZIUk1CQWY4RUJUQURBUUgvTUFvR0NDcUdTTTQ5QkFNQ0Ewa0FNRVlDSVFEL2UxOTI5TXk3ZWUrVkNyT3EKQk9ZS24yMFBEQWQrWk95eXlhVDl3UzdqK2dJaEFQSnd5Sk82THREWnFOYTJKNXJYWXpNaGxBRURlVThJQzdJUQpWcnJBVkRXZgotLS0tLUVORCBDRVJUSUZJQ0FURS0tLS0tCg==

