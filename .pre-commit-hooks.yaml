# The hooks run serially so that one process sees every changed file: a chart is then rendered once.
- id: caulk
  name: caulk
  description: Check the webhooks, certificates and service accounts in Helm charts and manifests
  entry: caulk lint --allow-empty --with-neighbours
  language: rust
  files: &files '\.(ya?ml|json|tpl)$'
  require_serial: true

- id: caulk-system
  name: caulk
  description: The same check, with the caulk that is already on PATH
  entry: caulk lint --allow-empty --with-neighbours
  language: system
  files: *files
  require_serial: true
