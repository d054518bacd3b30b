# The leading replica makes a pod from this for each running workspace. Where that pod is bound, the workspace runs.
apiVersion: v1
kind: PodTemplate
metadata:
  name: {{ .Release.Name }}-reservation
  labels: {{- include "coppice.labels" (list . "reservation") | nindent 4 }}
template:
  metadata:
    labels:
      app.kubernetes.io/name: coppice
  spec:
    {{- include "coppice.pod" . | nindent 4 }}
    {{- include "coppice.placement" .Values.agent | nindent 4 }}
    automountServiceAccountToken: false
    terminationGracePeriodSeconds: {{ .Values.reservation.terminationGracePeriodSeconds }}
    containers:
      - name: reservation
        {{- include "coppice.image" . | nindent 8 }}
        # It outlasts SIGTERM, so that a drain waits until the workspace is sealed and the pod is deleted.
        command: [env, --ignore-signal=TERM, sleep, infinity]
        resources:
          requests: {{ toJson .Values.reservation.requests }}
        securityContext: {{- include "coppice.unprivileged" . | nindent 10 }}
{{- if not .Values.priorityClassName }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ include "coppice.globalName" . }}
  labels: {{- include "coppice.labels" (list . "agent") | nindent 4 }}
value: 1000000
description: Coppice's API and agents, which rank above its reservations.
{{- end }}
