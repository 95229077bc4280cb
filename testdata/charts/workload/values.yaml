# Deployment, StatefulSet or Job.
kind: Deployment
# More fields for the workload's spec.
spec: {}

# The chart creates this account, and names it in the pod spec through accountField.
account: ""
accountField: serviceAccountName

# Adds a Secret whose values differ at each render.
randomSecret: false

service:
  type: ClusterIP
  # Rendered whatever the type is.
  nodePort: null
