{{- $api := list . "api" }}
{{- if .Values.ingress.enabled }}
{{- $url := required "Set publicUrl, such as https://coppice.example.com, or set ingress.enabled to false." .Values.publicUrl }}
{{- $hosts := list (regexReplaceAll "^https?://|(:[0-9]+)?/?$" $url "" | lower) }}
{{- with .Values.previewDomain }}
  {{- $hosts = append $hosts (printf "*.%s" (trimAll "*." . | lower)) }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "coppice.labels" $api | nindent 4 }}
  annotations: {{ toJson .Values.ingress.annotations }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if hasPrefix "https:" $url }}
  tls:
    - hosts: {{ toJson $hosts }}
      {{- with .Values.ingress.tlsSecretName }}
      secretName: {{ quote . }}
      {{- end }}
  {{- end }}
  rules:
    {{- range $hosts }}
    - host: {{ quote . }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ $.Release.Name }}, port: {name: http}}
    {{- end }}
{{- end }}
{{- if .Values.networkPolicy.enabled }}
{{- range $component := list "api" "agent" "reservation" }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $.Release.Name }}-{{ $component }}
  labels: {{- include "coppice.labels" (list $ $component) | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "coppice.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress]
  {{- if ne $component "reservation" }}
  ingress:
    - ports: [{port: 7421}]
      from:
        - podSelector:
            matchLabels: {{- include "coppice.selector" $api | nindent 14 }}
    {{- if eq $component "api" }}
    - ports: [{port: 7420}]
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}
