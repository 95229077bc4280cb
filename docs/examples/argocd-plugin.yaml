apiVersion: argoproj.io/v1alpha1
kind: ConfigManagementPlugin
metadata:
  name: caulk
spec:
  init:
    command: [helm, dependency, build]
  generate:
    command: [bash, -c]
    args:
      # Without pipefail, a failed render would look like an empty application.
      - |
        set -euo pipefail
        # An application outside Argo CD's own namespace is called NAMESPACE_NAME here.
        release=${ARGOCD_APP_NAME##*_}
        helm template "$release" . --include-crds --namespace "$ARGOCD_APP_NAMESPACE" \
          --kube-version "$KUBE_VERSION" --api-versions "$KUBE_API_VERSIONS" |
          caulk --offline --namespace "$ARGOCD_APP_NAMESPACE"
