# The legacy format, which is the only one that both Helm 3 and Helm 4 load.
name: caulk
version: 0.3.0
usage: keep caBundles and service accounts intact across upgrades
description: |-
  Runs Helm with caulk as its post-renderer: helm caulk install|upgrade|rollback|template ARGS...
  Also: helm caulk plan|audit|lint|doctor|graph|gitops|disown|setup|explain
command: $HELM_PLUGIN_DIR/bin/caulk
hooks:
  install: sh "$HELM_PLUGIN_DIR/scripts/install-plugin"
  update: sh "$HELM_PLUGIN_DIR/scripts/install-plugin"
