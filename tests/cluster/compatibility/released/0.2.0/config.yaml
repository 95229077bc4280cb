baseline: baseline.json
exclude: ["bare.yaml", "third_party/**"]
keep:
  - {object: "Deployment/guard", field: spec.replicas}
charts:
  - path: charts/demo
    release: demo
    namespace: apps
    set: {auth.token: x}
