{{- if eq .Values.mode "cluster" }}
{{- $this := list . "worker" }}
{{- $own := .Values.worker }}
{{- include "auditfleet.surroundings" $this }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "auditfleet.metadata" $this | nindent 2 }}
data:
  fleet.yaml: |
    {{- include "auditfleet.workerConfig" . | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "auditfleet.metadata" $this | nindent 2 }}
spec:
  {{- if not $own.autoscaling.enabled }}
  replicas: {{ $own.replicas }}
  {{- end }}
  # A worker that cannot start, as for want of a sandbox, stops the rollout.
  strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}}
  selector:
    matchLabels:
      {{- include "auditfleet.selector" $this | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "auditfleet.selector" $this | nindent 8 }}
      annotations:
        checksum/config: {{ include "auditfleet.workerConfig" . | sha256sum | quote }}
    spec:
      {{- include "auditfleet.pod" $this | nindent 6 }}
      containers:
        - name: worker
          {{- include "auditfleet.image" $this | nindent 10 }}
          {{- include "auditfleet.container" $this | nindent 10 }}
          ports:
            - {name: health, containerPort: {{ $own.healthPort }}}
          command: [tini, --, worker]
          args:
            - --slots={{ $own.slots }}
            - --health-listen=:{{ $own.healthPort }}
            {{- if .Values.sandbox.enabled }}
            - --require-sandbox
            {{- end }}
          startupProbe: {httpGet: {path: /healthz, port: health}, periodSeconds: 2, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /healthz, port: health}, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: health}, timeoutSeconds: 5}
{{- if $own.autoscaling.enabled }}
{{- $scope := printf "{namespace=%q,service=\"%s-coordinator\"}" .Release.Namespace (include "auditfleet.name" .) }}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  {{- include "auditfleet.metadata" $this | nindent 2 }}
spec:
  scaleTargetRef: {name: {{ include "auditfleet.name" . }}-worker}
  minReplicaCount: {{ $own.autoscaling.minReplicas }}
  maxReplicaCount: {{ $own.autoscaling.maxReplicas }}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: {{ quote $own.autoscaling.prometheusAddress }}
        # Busy slots count too, or workers that have emptied the queue would be taken away.
        query: {{ printf "max(auditfleet_queue_depth%s) + max(auditfleet_worker_slots_busy%s)" $scope $scope | quote }}
        threshold: {{ quote $own.slots }}
        # A missing figure is not an empty queue.
        ignoreNullValues: "false"
{{- end }}
{{- end }}
