# ValidatingWebhookConfiguration, CustomResourceDefinition or APIService.
kind: ValidatingWebhookConfiguration
port: 8443
# Any string is rendered as it is, even an empty one. null leaves the field out.
caBundle: null
annotations: {}
failurePolicy: Fail
webhookName: check.caulk.test
# Turn off to drop the conversion of a CRD.
converts: true

# The Secret that the backend mounts is called RELEASE-secretSuffix. The chart creates it only if it has data.
secretSuffix: tls
secretData: {}
# Turn off for a backend that makes its own certificate at start-up.
mountSecret: true

# Who may patch the trust point: "backend", "job" (a hook that runs at install only) or "" for nobody.
patcher: ""
# The role names the webhook configuration, which confirms its holder as the writer.
roleNamesIt: false

# Adds a hook that the API server rejects, so that the operation fails after applying everything else.
fail: false
failAt: post-install,post-upgrade
