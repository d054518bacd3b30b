{{- $agent := list . "agent" }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ .Release.Name }}-agent
  labels: {{- include "coppice.labels" $agent | nindent 4 }}
spec:
  updateStrategy:
    # Two agents cannot share a node's directory.
    rollingUpdate: {maxSurge: 0, maxUnavailable: {{ toJson .Values.agent.maxUnavailable }}}
  selector:
    matchLabels: {{- include "coppice.selector" $agent | nindent 6 }}
  template:
    metadata:
      labels: {{- include "coppice.labels" $agent | nindent 8 }}
      annotations: {{- include "coppice.podAnnotations" (list . .Values.agent) | nindent 8 }}
    spec:
      {{- include "coppice.pod" . | nindent 6 }}
      {{- include "coppice.placement" .Values.agent | nindent 6 }}
      serviceAccountName: {{ .Release.Name }}-agent
      automountServiceAccountToken: false
      priorityClassName: {{ include "coppice.priorityClass" . }}
      terminationGracePeriodSeconds: {{ .Values.agent.terminationGracePeriodSeconds }}
      containers:
        - name: agent
          {{- include "coppice.image" . | nindent 10 }}
          args: [agent]
          env: {{- include "coppice.env" (list . .Values.agent dict) | trim | nindent 12 }}
          ports:
            - {name: fleet, containerPort: 7421}
          resources: {{ toJson .Values.agent.resources }}
          securityContext: {privileged: true, runAsUser: 0}
          terminationMessagePolicy: FallbackToLogsOnError
          # It listens once it is ready. A node's first start unpacks the base image.
          startupProbe:
            tcpSocket: {port: fleet}
            periodSeconds: 1
            failureThreshold: 900
          readinessProbe:
            tcpSocket: {port: fleet}
            timeoutSeconds: 5
            failureThreshold: 6
          # No liveness probe: a restart stops every workspace on the node, which a busy agent does not deserve.
          volumeMounts: {{- include "coppice.mounts" . | nindent 12 }}
      volumes:
        - name: home
          hostPath: {path: {{ include "coppice.hostPath" . | quote }}, type: DirectoryOrCreate}
        {{- include "coppice.volumes" (list . (list "node.crt" "node.key" "api.crt")) | nindent 8 }}
