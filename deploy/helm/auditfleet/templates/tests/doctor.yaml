{{- $this := list . "test" }}
{{- $url := printf "http://%s-coordinator" (include "auditfleet.name" .) }}
apiVersion: v1
kind: Pod
metadata:
  {{- include "auditfleet.metadata" $this | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  restartPolicy: Never
  {{- include "auditfleet.podSecurity" $this | nindent 2 }}
  containers:
    - name: test
      {{- include "auditfleet.image" (list . (ternary "coordinator" "standalone" (eq .Values.mode "cluster"))) | nindent 6 }}
      {{- include "auditfleet.containerSecurity" $this | nindent 6 }}
      resources: {requests: {cpu: 50m, memory: 128Mi}, limits: {memory: 256Mi}}
      {{- if and .Values.adminTokenSecret .Values.sandbox.enabled }}
      # Fails unless the coordinator answers, and every worker has a sandbox.
      command: [coordinator, doctor, --server, {{ quote $url }}]
      env:
        - {name: AUDITFLEET_TOKEN, valueFrom: {secretKeyRef: {name: {{ quote .Values.adminTokenSecret }}, key: token}}}
      {{- else }}
      command: [curl, --silent, --show-error, --fail-with-body, "{{ $url }}/readyz"]
      {{- end }}
