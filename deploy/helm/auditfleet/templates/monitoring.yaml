{{- define "auditfleet.monitoringMetadata" -}}
{{ include "auditfleet.metadata" (list . "monitoring") }}
  {{- range $name, $value := .Values.monitoring.labels }}
  {{ quote $name }}: {{ quote $value }}
  {{- end }}
{{- end -}}

{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "auditfleet.monitoringMetadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "auditfleet.selector" (list . "coordinator") | nindent 6 }}
  endpoints: [{port: metrics, interval: 30s}]
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "auditfleet.monitoringMetadata" . | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "auditfleet.monitoringMetadata" . | nindent 2 }}
    grafana_dashboard: "1"
data:
  auditfleet.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
