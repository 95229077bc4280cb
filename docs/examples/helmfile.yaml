# `caulk setup` makes this link. It is the same for Helm 3 and 4.
helmBinary: caulk-helm
releases:
  - name: guard
    namespace: apps
    chart: ./chart
