apiVersion: v1
kind: Service
metadata:
  {{- include "toolmend.metadata" . | nindent 2 }}
  annotations: {{- toYaml .Values.service.annotations | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "toolmend.selector" . | nindent 4 }}
  ports:
    - {name: api, port: {{ .Values.service.port }}, targetPort: api}
---
# Apart, so that a load balancer for the API never exposes the admin port.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "toolmend.name" . }}-admin
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "toolmend.labels" . | nindent 4 }}
    app.kubernetes.io/component: admin
spec:
  selector: {{- include "toolmend.selector" . | nindent 4 }}
  ports:
    - {name: admin, port: 8081, targetPort: admin}
