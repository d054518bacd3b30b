{{- $labels := include "coppice.labels" (list . "api") }}
{{- range $component := list "api" "agent" }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $.Release.Name }}-{{ $component }}
  labels: {{- include "coppice.labels" (list $ $component) | nindent 4 }}
  annotations: {{ toJson (get $.Values $component).serviceAccountAnnotations }}
---
{{- end }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Name }}-api
  labels: {{- $labels | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, create, delete]
  - apiGroups: [""]
    resources: [podtemplates]
    resourceNames: [{{ .Release.Name }}-reservation]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Release.Name }}-api
  labels: {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name }}-api}
subjects:
  - {kind: ServiceAccount, name: {{ .Release.Name }}-api, namespace: {{ quote .Release.Namespace }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "coppice.globalName" . }}
  labels: {{- $labels | nindent 4 }}
rules:
  # To see which are cordoned.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "coppice.globalName" . }}
  labels: {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ include "coppice.globalName" . }}}
subjects:
  - {kind: ServiceAccount, name: {{ .Release.Name }}-api, namespace: {{ quote .Release.Namespace }}}
