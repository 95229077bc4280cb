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
    caulk/edits: "{\"v\":1,\"fields\":{\"webhooks[guard.example.com].clientConfig.caBundle\":{\"said\":\"8a3c218f46816f3e\",\"old\":[{\"ca\":\"a586ca9be3fc71d2\",\"since\":\"guard:1\"}]}}}"
  name: guard
webhooks:
  - name: guard.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: guard, namespace: apps}
      caBundle: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJmakNDQVNPZ0F3SUJBZ0lVRVZLU2tYMXhKSE1wbUd5cE10M0FsbTVQME1rd0NnWUlLb1pJemowRUF3SXcKRXpFUk1BOEdBMVVFQXd3SVkyaGhjblF0WTJFd0lCY05Nall4TWpNeE1ERTFOVE01V2hnUE1qRXlOakV5TURjdwpNVFUxTXpsYU1CTXhFVEFQQmdOVkJBTU1DR05vWVhKMExXTmhNRmt3RXdZSEtvWkl6ajBDQVFZSUtvWkl6ajBECkFRY0RRZ0FFeHh3UlNkczFDMU1HTEZXc2JEOEd2YnR2L3NIZEdDWlgvb2tOcW0rVjFQL2RNZkFWcVVHbnRBdTMKUVkwZWlydVc1TVRJSElPbXlSV2pYbWgzTURQM2NLTlRNRkV3SFFZRFZSME9CQllFRklQYTZPLzJJUFU3ZzBnMwpIZjJnRHdOcWU2c0dNQjhHQTFVZEl3UVlNQmFBRklQYTZPLzJJUFU3ZzBnM0hmMmdEd05xZTZzR01BOEdBMVVkCkV3RUIvd1FGTUFNQkFmOHdDZ1lJS29aSXpqMEVBd0lEU1FBd1JnSWhBSU5iSzRSVURqZnh0NUJzMFlhTC9pSkIKNmVhSDNXSU1qOUFEUUErYVA2SytBaUVBK1k1eDdKcEFIdGVDZHJ3aTJFcENkdm45djczREhESGl6Y281THVmZQpFVzQ9Ci0tLS0tRU5EIENFUlRJRklDQVRFLS0tLS0KLS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJnRENDQVNlZ0F3SUJBZ0lVY0Z3ZlR1WmZRM2JCL2o4eUdqM3dOeklRVUJjd0NnWUlLb1pJemowRUF3SXcKRlRFVE1CRUdBMVVFQXd3S1pXRnliR2xsY2kxallUQWdGdzB5TmpFeU16RXdNVFUxTkRCYUdBOHlNVEkyTVRJdwpOekF4TlRVME1Gb3dGVEVUTUJFR0ExVUVBd3dLWldGeWJHbGxjaTFqWVRCWk1CTUdCeXFHU000OUFnRUdDQ3FHClNNNDlBd0VIQTBJQUJOeVNXQUpKb0RGc3hqWGhhRkdyT1dvb3U4U1pmbGprTkNGcm1UT0d5c01acUNoRHl6RisKYVp4OGp6ZWdjZUVUbDQxM3E5UDQ4ajVMS1RySzhMWjlrdHFqVXpCUk1CMEdBMVVkRGdRV0JCUUM5bFIvZUR0Mgpzd2Z5V2Jqa20zQ1FUN3Y3K2pBZkJnTlZIU01FR0RBV2dCUUM5bFIvZUR0MnN3ZnlXYmprbTNDUVQ3djcrakFQCkJnTlZIUk1CQWY4RUJUQURBUUgvTUFvR0NDcUdTTTQ5QkFNQ0EwY0FNRVFDSUhrcWRnWXJaM3gxSmxXWWFQVncKMzRqeEpDVVZ2bi9tODBreVQ3WTBYcEVLQWlBUCszTmI5ZExLS0JCVzFxd1ZQUnk3UW9xcjdBNmg4UkRFckQvZQp4ZDlJa0E9PQotLS0tLUVORCBDRVJUSUZJQ0FURS0tLS0tCg==

