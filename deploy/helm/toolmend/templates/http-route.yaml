{{- if .Values.httpRoute.enabled }}
{{- if not .Values.httpRoute.parentRefs }}{{ fail "Set httpRoute.parentRefs to your Gateway." }}{{ end }}
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  {{- include "toolmend.metadata" . | nindent 2 }}
spec:
  parentRefs: {{- toYaml .Values.httpRoute.parentRefs | nindent 4 }}
  {{- with .Values.httpRoute.hostnames }}
  hostnames: {{- toYaml . | nindent 4 }}
  {{- end }}
  rules:
    - backendRefs:
        - {name: {{ include "toolmend.name" . }}, port: {{ .Values.service.port }}}
      {{- with .Values.httpRoute.timeout }}
      timeouts: {request: {{ . | quote }}}
      {{- end }}
{{- end }}
