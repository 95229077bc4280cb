# ValidatingWebhookConfiguration or APIService.
kind: ValidatingWebhookConfiguration
port: 8443
serviceSuffix: ""
# With more than one, there is a mutating configuration too, with as many webhooks.
webhooks: 1
# Use a self-signed serving certificate as the bundle, in place of a CA.
leafAsBundle: false
# Use the serving certificate as the bundle, although a CA has signed it.
pinLeaf: false

# A CA to sign with in place of a generated one: cert and key, in base64.
signingCA: {}
# A pair to use in place of a generated one: tls.crt, tls.key and ca.crt, in base64.
secretData: {}
# More keys for the same Secret.
extraData: {}
# Makes the Secret a hook for these events.
secretHook: ""
# Adds a second Secret, with a client certificate from the same CA.
clientSecret: false
# Makes that second Secret a hook for these events.
clientSecretHook: ""

# Most test clusters run no pods, and Helm does not wait for a paused Deployment.
paused: true
replicas: 1
tag: "1"
# Adds an object that the API server refuses once Helm has applied the Secret and the Deployment.
invalidIngress: false
# Deployment or StatefulSet.
workload: Deployment
# The label by which the workload and the Service select the pods.
labelKey: app
