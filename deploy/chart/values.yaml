# docs/fleet-install.md has the steps.

image:
  # Required: where you pushed the archive that `npm run image` builds.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# The origin that people use, such as https://coppice.example.com. The Ingress needs it.
publicUrl: ""
# Links are <random>.<this domain>, such as preview.example.net.
previewDomain: ""
# Required: the addresses or networks of the ingress controller's pods. Only they may speak to the API, which serves
# plain HTTP, and their X-Forwarded-For is believed.
trustedProxies: []

storage:
  # A Secret of yours, in place of the four values below. Its keys are COPPICE_DATABASE_URL, COPPICE_BLOB_URL and,
  # unless the pods have a cloud identity, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
  existingSecret: ""
  # postgres://USER:PASSWORD@HOST/DATABASE. Only the API gets it.
  databaseUrl: ""
  # s3://BUCKET/PREFIX, with ?region=NAME or ?endpoint=URL.
  blobUrl: ""
  accessKeyId: ""
  secretAccessKey: ""

keys:
  # A Secret of yours with api.crt, api.key, node.crt, node.key and fleet.key. Without one, the chart makes them once
  # and keeps them. Tools that render with `helm template`, such as Argo CD, cannot keep them, and need this.
  existingSecret: ""

# Any of the server's settings, for the API and the agents. A value is a plain one, or {valueFrom: ...}.
#   COPPICE_EGRESS_ALLOW: db.internal:5432
env: {}

# Certificate authorities, in PEM form, that the API, the agents and workspaces trust besides the public ones.
extraCertificates: ""

# For the API and the agents, which must rank above reservations. Without one, the chart makes a PriorityClass.
priorityClassName: ""

api:
  replicas: 2
  # Over `env`.
  env: {}
  resources:
    requests: { cpu: 250m, memory: 256Mi }
  # How long a pod that is to end goes on serving, while the Service learns of it.
  drainSeconds: 5
  nodeSelector: {}
  # A replica on a lost node is replaced after 30 seconds, and not the usual 300.
  tolerations:
    - { key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 30 }
    - { key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 30 }
  podAnnotations: {}
  # For a cloud identity, such as eks.amazonaws.com/role-arn.
  serviceAccountAnnotations: {}

agent:
  # Where a node keeps layers and running workspaces' files, on ext4, XFS or Btrfs.
  # Default: /var/lib/coppice/<namespace>/<release>.
  hostPath: ""
  # Over `env`.
  env: {}
  # Workspaces run inside the agent's container, so a limit here holds for all of a node's together.
  resources:
    requests: { cpu: 100m, memory: 256Mi }
  # The nodes that run workspaces. Reservations get the same.
  nodeSelector: {}
  tolerations: []
  # How many agents an upgrade replaces at a time.
  maxUnavailable: 1
  terminationGracePeriodSeconds: 120
  podAnnotations: {}
  serviceAccountAnnotations: {}

# A running workspace holds its place on a node with an idle pod.
reservation:
  # What the scheduler sets aside for each. An account's limits raise them.
  requests: { cpu: 100m, memory: 256Mi }
  # How long `kubectl drain` waits for a workspace to be sealed.
  terminationGracePeriodSeconds: 600

service:
  type: ClusterIP
  port: 7420
  # With the type NodePort or LoadBalancer. Default: any.
  nodePort: null
  annotations: {}

ingress:
  enabled: true
  className: ""
  # Commands stream for minutes, and uploads are large: lift the controller's limits on time, size and buffering.
  annotations: {}
  # A Secret with one certificate for the public name and *.<previewDomain>. Default: the controller's own.
  tlsSecretName: ""

networkPolicy:
  # Lets only the API's pods reach the agents and the replicas' own port, and nothing reach a reservation.
  enabled: true
