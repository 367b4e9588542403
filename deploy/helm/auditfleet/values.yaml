# standalone: one pod with every store and the worker inside it, on a volume.
# cluster: coordinators and workers, against the four stores that `config` names.
mode: standalone

image:
  # Holds the images coordinator, worker and standalone, built from deploy/Dockerfile.
  repository: localhost/auditfleet
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# fleet.yaml, as docs/configuration.md describes it. It names variables and files, and holds no secret.
config: {}
# Files beside it, such as a CSV list of repositories, by name.
configFiles: {}

# An existing Secret whose key `token` is the first administrator's token. Without one, a token is
# generated and written once to the pod's log.
adminTokenSecret: ""

sandbox:
  # Pods that run agents get a user namespace, an unmasked /proc and these two profiles, which takes
  # the Pod Security level `privileged`. With false they meet `restricted`, and confirm nothing.
  enabled: true
  seccompProfile: {type: Unconfined}
  appArmorProfile: {type: Unconfined}

# How long calls in flight may finish after SIGTERM. The grace period is 30 seconds longer.
drainSeconds: 120

coordinator:
  # In cluster mode.
  replicas: 2
  port: 8420
  metricsPort: 8421
  # Runs no coordinator, and keeps the pod and its volume there for a restore.
  maintenance: false
  # Existing Secrets. Each key becomes a variable, or the file /secrets/SECRET/KEY.
  secretEnv: []
  secretFiles: []
  env: {}
  # Temporary files and the sandbox's caches; in cluster mode, git mirrors.
  scratch: 20Gi
  resources:
    requests: {cpu: "1", memory: 2Gi}
    limits: {memory: 8Gi}
  # For workload identity.
  serviceAccountAnnotations: {}
  # For the sandbox's mounts, in standalone mode.
  volumes: []
  volumeMounts: []
  nodeSelector: {}
  tolerations: []
  # Rules added to the NetworkPolicy, which by itself allows only DNS. This one is HTTPS to public addresses.
  egress: &https
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
      ports: [{port: 443, protocol: TCP}]

# In cluster mode.
worker:
  # Without autoscaling.
  replicas: 2
  slots: 64
  healthPort: 8422
  # Their own sign-in. Workers take only the addresses and certificate authorities from `config`.
  nats: {}
  s3: {}
  secretEnv: []
  secretFiles: []
  env: {}
  scratch: 20Gi
  resources:
    requests: {cpu: "2", memory: 4Gi}
    limits: {memory: 12Gi}
  serviceAccountAnnotations: {}
  volumes: []
  volumeMounts: []
  nodeSelector: {}
  tolerations: []
  egress: *https
  # Needs KEDA, and a Prometheus that scrapes the coordinators.
  autoscaling:
    enabled: false
    minReplicas: 1
    maxReplicas: 20
    prometheusAddress: ""

# In standalone mode. The claim outlives the release.
persistence:
  size: 100Gi
  storageClass: ""
  existingClaim: ""

networkPolicy:
  enabled: true
  # Who may reach the API, and the metrics, besides the release's own test. The metrics need no token.
  apiFrom: [{podSelector: {}}]
  metricsFrom: []
  dns:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}

ingress:
  enabled: false
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {}

monitoring:
  # These two need the Prometheus Operator.
  serviceMonitor: false
  alerts: false
  # A ConfigMap for Grafana's sidecar.
  dashboard: false
  labels: {}
