{{- if not .Values.existingPolicyConfigMap }}
{{- if not (kindIs "string" .Values.policy) }}
{{- fail "policy is the file's text: write `policy: |` above it, or use --set-file policy=FILE." }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "toolmend.metadata" . | nindent 2 }}
data:
  policy.yaml: {{ .Values.policy | quote }}
{{- end }}
