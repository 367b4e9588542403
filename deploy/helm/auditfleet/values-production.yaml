# A starting point for a cluster. Copy it, and put in your own addresses, Secrets and namespaces.
mode: cluster
image:
  repository: registry.example.com/auditfleet
adminTokenSecret: auditfleet-admin

config:
  public_url: https://audit.example.com
  temporal: {address: "temporal-frontend.stores:7233", namespace: auditfleet}
  nats: {url: "nats://nats.stores:4222", user: coordinator, password_env: NATS_PASSWORD}
  s3: {endpoint: "https://s3.eu-west-1.amazonaws.com", bucket: auditfleet}
  database: {url_env: DATABASE_URL}
  models:
    default: {model: anthropic/claude-sonnet-5-6}
  sources:
    - github: {org: acme, token_env: GITHUB_TOKEN}
  quota: {usd: 2000, per: month}
  sweeps:
    weekly: {schedule: "0 2 * * 6"}

coordinator:
  replicas: 3
  # DATABASE_URL, NATS_PASSWORD, AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and GITHUB_TOKEN
  secretEnv: [auditfleet-coordinator]
  scratch: 100Gi
  egress:
    - to: &stores
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: stores}}
      ports: [{port: 4222}, {port: 5432}, {port: 7233}]
    - &https
      to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
      ports: [{port: 443}]

worker:
  nats: {user: worker, password_env: NATS_PASSWORD}
  # NATS_PASSWORD, AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and ANTHROPIC_API_KEY
  secretEnv: [auditfleet-worker]
  egress:
    - {to: *stores, ports: [{port: 4222}]}
    - *https
  autoscaling:
    enabled: true
    minReplicas: 2
    prometheusAddress: http://prometheus-operated.monitoring:9090

networkPolicy:
  apiFrom:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ingress}}
  metricsFrom:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}

ingress: {enabled: true, host: audit.example.com, tlsSecret: auditfleet-tls}
monitoring: {serviceMonitor: true, alerts: true, dashboard: true}
