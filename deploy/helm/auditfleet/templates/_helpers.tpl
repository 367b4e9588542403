{{- define "auditfleet.name" -}}
{{- ternary .Release.Name (printf "%s-auditfleet" .Release.Name) (contains "auditfleet" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end -}}

{{/* The templates below take a list: the root, and a component's name. */}}
{{- define "auditfleet.selector" -}}
app.kubernetes.io/name: auditfleet
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "auditfleet.metadata" -}}
name: {{ include "auditfleet.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "auditfleet.selector" . | nindent 2 }}
{{- end -}}

{{- define "auditfleet.image" -}}
{{- $root := first . }}{{ $image := $root.Values.image -}}
image: {{ printf "%s/%s:%s" $image.repository (last .) ($image.tag | default $root.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
{{- end -}}

{{/* Not empty for the component that runs target code. */}}
{{- define "auditfleet.sandboxed" -}}
{{- $values := (first .).Values -}}
{{- if and $values.sandbox.enabled (eq (last .) (ternary "worker" "coordinator" (eq $values.mode "cluster"))) }}true{{ end -}}
{{- end -}}

{{- define "auditfleet.podSecurity" -}}
automountServiceAccountToken: false
enableServiceLinks: false
{{- if include "auditfleet.sandboxed" . }}
hostUsers: false
{{- end }}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with (first .).Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- end -}}

{{- define "auditfleet.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
  {{- if include "auditfleet.sandboxed" . }}
  procMount: Unmasked
  {{- toYaml (omit (first .).Values.sandbox "enabled") | nindent 2 }}
  {{- end }}
{{- end -}}

{{/* What the pods of coordinators and workers have in common. It ends inside `volumes`. */}}
{{- define "auditfleet.pod" -}}
{{- $root := first . }}{{ $own := get $root.Values (last .) -}}
{{- $name := printf "%s-%s" (include "auditfleet.name" $root) (last .) -}}
serviceAccountName: {{ $name }}
terminationGracePeriodSeconds: {{ add $root.Values.drainSeconds 30 }}
{{ include "auditfleet.podSecurity" . }}
nodeSelector: {{ toJson $own.nodeSelector }}
tolerations: {{ toJson $own.tolerations }}
topologySpreadConstraints:
  - maxSkew: 1
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "auditfleet.selector" . | nindent 8 }}
volumes:
  - {name: config, configMap: {name: {{ $name }}}}
  - {name: scratch, emptyDir: {sizeLimit: {{ $own.scratch }}}}
  {{- range $i, $secret := $own.secretFiles }}
  - {name: secret-{{ $i }}, secret: {secretName: {{ quote $secret }}, defaultMode: 288}}
  {{- end }}
  {{- range $own.volumes }}
  - {{ toJson . }}
  {{- end }}
{{- end -}}

{{/* What their containers have in common. */}}
{{- define "auditfleet.container" -}}
{{- $root := first . }}{{ $own := get $root.Values (last .) -}}
{{ include "auditfleet.containerSecurity" . }}
resources: {{ toJson $own.resources }}
terminationMessagePolicy: FallbackToLogsOnError
{{- with $own.secretEnv }}
envFrom:
  {{- range . }}
  - secretRef: {name: {{ quote . }}}
  {{- end }}
{{- end }}
env:
  - {name: HOME, value: /tmp/home}
  - {name: AUDITFLEET_CONFIG, value: /config/fleet.yaml}
  - {name: AUDITFLEET_WORKER_DRAIN, value: {{ $root.Values.drainSeconds | int }}s}
  - {name: AUDITFLEET_SANDBOX_DIR, value: /tmp/sandbox}
  {{- if eq (last .) "coordinator" }}
  - {name: AUDITFLEET_DATA_DIR, value: {{ ternary "/tmp/data" "/data/auditfleet" (eq $root.Values.mode "cluster") }}}
  {{- with $root.Values.adminTokenSecret }}
  - {name: AUDITFLEET_ADMIN_TOKEN, valueFrom: {secretKeyRef: {name: {{ quote . }}, key: token}}}
  {{- end }}
  {{- end }}
  {{- range $name, $value := $own.env }}
  - {name: {{ quote $name }}, value: {{ quote $value }}}
  {{- end }}
volumeMounts:
  - {name: config, mountPath: /config, readOnly: true}
  - {name: scratch, mountPath: /tmp}
  {{- if eq $root.Values.mode "standalone" }}
  - {name: data, mountPath: /data}
  {{- end }}
  {{- range $i, $secret := $own.secretFiles }}
  - {name: secret-{{ $i }}, mountPath: /secrets/{{ $secret }}, readOnly: true}
  {{- end }}
  {{- range $own.volumeMounts }}
  - {{ toJson . }}
  {{- end }}
{{- end -}}

{{/* A component's service account, disruption budget and network policy. */}}
{{- define "auditfleet.surroundings" -}}
{{- $root := first . }}{{ $own := get $root.Values (last .) -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "auditfleet.metadata" . | nindent 2 }}
  annotations: {{ toJson $own.serviceAccountAnnotations }}
automountServiceAccountToken: false
{{- if eq $root.Values.mode "cluster" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "auditfleet.metadata" . | nindent 2 }}
spec:
  maxUnavailable: {{ ternary "25%" "1" (eq (last .) "worker") }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "auditfleet.selector" . | nindent 6 }}
{{- end }}
{{- with $policy := $root.Values.networkPolicy }}
{{- if $policy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "auditfleet.metadata" $ | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "auditfleet.selector" $ | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- if eq (last $) "coordinator" }}
  ingress:
    - ports: [{port: http}]
      from:
        - podSelector:
            matchLabels:
              {{- include "auditfleet.selector" (list $root "test") | nindent 14 }}
        {{- range $policy.apiFrom }}
        - {{ toJson . }}
        {{- end }}
    {{- with $policy.metricsFrom }}
    - ports: [{port: metrics}]
      from: {{ toJson . }}
    {{- end }}
  {{- end }}
  egress:
    - to: {{ toJson $policy.dns }}
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- range $own.egress }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
{{- end }}
{{- end -}}

{{/* Workers learn nothing of the database, Temporal, the git hosts or the coordinators' sign-in. */}}
{{- define "auditfleet.workerConfig" -}}
{{- $config := .Values.config -}}
{{- $nats := merge (deepCopy .Values.worker.nats) (pick $config.nats "url" "ca_file") -}}
{{- $s3 := merge (deepCopy .Values.worker.s3) (pick $config.s3 "endpoint" "bucket" "prefix" "region" "ca_file") -}}
{{- toYaml (merge (dict "nats" $nats "s3" $s3) (pick $config "sandbox")) -}}
{{- end -}}
