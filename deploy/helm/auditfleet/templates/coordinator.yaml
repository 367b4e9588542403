{{- $this := list . "coordinator" }}
{{- $own := .Values.coordinator }}
{{- $cluster := eq .Values.mode "cluster" }}
{{- $name := printf "%s-coordinator" (include "auditfleet.name" .) }}
{{- include "auditfleet.surroundings" $this }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "auditfleet.metadata" $this | nindent 2 }}
data:
  fleet.yaml: |
    {{- toYaml (merge (deepCopy .Values.config) (dict "format" 1)) | nindent 4 }}
  {{- range $file, $text := .Values.configFiles }}
  {{ quote $file }}: {{ toJson $text }}
  {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "auditfleet.metadata" $this | nindent 2 }}
spec:
  selector:
    {{- include "auditfleet.selector" $this | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: http}
    - {name: metrics, port: {{ $own.metricsPort }}, targetPort: metrics}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "auditfleet.metadata" $this | nindent 2 }}
spec:
  {{- if $cluster }}
  replicas: {{ $own.replicas }}
  strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}
  {{- else }}
  replicas: 1
  strategy: {type: Recreate}
  {{- end }}
  selector:
    matchLabels:
      {{- include "auditfleet.selector" $this | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "auditfleet.selector" $this | nindent 8 }}
      annotations:
        # A coordinator reloads the rest of its configuration while it runs.
        checksum/config: {{ pick .Values.config "temporal" "nats" "s3" "database" "sandbox" "worker" | toJson | sha256sum | quote }}
    spec:
      {{- include "auditfleet.pod" $this | nindent 6 }}
        {{- if not $cluster }}
        - {name: data, persistentVolumeClaim: {claimName: {{ .Values.persistence.existingClaim | default $name | quote }}}}
        {{- end }}
      containers:
        - name: coordinator
          {{- include "auditfleet.image" (list . (ternary "coordinator" "standalone" $cluster)) | nindent 10 }}
          {{- include "auditfleet.container" $this | nindent 10 }}
          ports:
            - {name: http, containerPort: {{ $own.port }}}
            - {name: metrics, containerPort: {{ $own.metricsPort }}}
          {{- if $own.maintenance }}
          command: [tini, --, sleep, infinity]
          {{- else }}
          command: [tini, --, coordinator]
          args: [serve, "--listen=:{{ $own.port }}", "--metrics-listen=:{{ $own.metricsPort }}"]
          # Ten minutes, for a migration or the wait for another replica's.
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 300}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 5}
          # The Service stops sending requests before the listener closes.
          lifecycle: {preStop: {sleep: {seconds: 5}}}
          {{- end }}
{{- if not (or $cluster .Values.persistence.existingClaim) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "auditfleet.metadata" $this | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: {{ .Values.persistence.size }}}}
  {{- with .Values.persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
{{- end }}
{{- with .Values.ingress }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "auditfleet.metadata" $this | nindent 2 }}
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls: [{hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }}}]
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: {{ $name }}, port: {name: http}}}}
{{- end }}
{{- end }}
