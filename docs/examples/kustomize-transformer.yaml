apiVersion: caulk/v1
kind: Transformer
metadata:
  name: caulk
  annotations:
    config.kubernetes.io/function: |
      exec:
        path: caulk
