helmDefaults:
  # Helm 3 takes the program. For Helm 4, run `caulk setup` and write caulk-render.
  postRenderer: caulk
releases:
  - name: guard
    namespace: apps
    chart: ./chart
