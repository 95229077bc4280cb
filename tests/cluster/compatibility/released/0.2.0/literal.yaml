apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: guard
webhooks:
  - name: guard.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: guard, namespace: apps}
      caBundle: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJmakNDQVNPZ0F3SUJBZ0lVRVZLU2tYMXhKSE1wbUd5cE10M0FsbTVQME1rd0NnWUlLb1pJemowRUF3SXcKRXpFUk1BOEdBMVVFQXd3SVkyaGhjblF0WTJFd0lCY05Nall4TWpNeE1ERTFOVE01V2hnUE1qRXlOakV5TURjdwpNVFUxTXpsYU1CTXhFVEFQQmdOVkJBTU1DR05vWVhKMExXTmhNRmt3RXdZSEtvWkl6ajBDQVFZSUtvWkl6ajBECkFRY0RRZ0FFeHh3UlNkczFDMU1HTEZXc2JEOEd2YnR2L3NIZEdDWlgvb2tOcW0rVjFQL2RNZkFWcVVHbnRBdTMKUVkwZWlydVc1TVRJSElPbXlSV2pYbWgzTURQM2NLTlRNRkV3SFFZRFZSME9CQllFRklQYTZPLzJJUFU3ZzBnMwpIZjJnRHdOcWU2c0dNQjhHQTFVZEl3UVlNQmFBRklQYTZPLzJJUFU3ZzBnM0hmMmdEd05xZTZzR01BOEdBMVVkCkV3RUIvd1FGTUFNQkFmOHdDZ1lJS29aSXpqMEVBd0lEU1FBd1JnSWhBSU5iSzRSVURqZnh0NUJzMFlhTC9pSkIKNmVhSDNXSU1qOUFEUUErYVA2SytBaUVBK1k1eDdKcEFIdGVDZHJ3aTJFcENkdm45djczREhESGl6Y281THVmZQpFVzQ9Ci0tLS0tRU5EIENFUlRJRklDQVRFLS0tLS0K
---
apiVersion: v1
kind: Service
metadata: {name: guard, namespace: apps}
spec:
  selector: {app: guard}
  ports:
    - port: 443
---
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
