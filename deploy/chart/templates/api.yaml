{{- $api := list . "api" }}
{{- if not (or .Values.trustedProxies .Values.env.COPPICE_ALLOW_PLAIN_HTTP) }}
  {{- $_ := required "Set trustedProxies to the addresses of the ingress controller's pods, such as [10.244.0.0/16]." "" }}
{{- end }}
{{- $service := printf "%s.%s.svc" .Release.Name .Release.Namespace }}
{{- $database := dict "name" (include "coppice.storageSecret" .) "key" "COPPICE_DATABASE_URL" }}
{{- $env := dict
  "COPPICE_HOST" "0.0.0.0"
  "COPPICE_PORT" "7420"
  "COPPICE_ALLOWED_HOSTS" (list $service (printf "%s.cluster.local" $service))
  "COPPICE_DATABASE_URL" (dict "valueFrom" (dict "secretKeyRef" $database))
}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-api
  labels: {{- include "coppice.labels" $api | nindent 4 }}
spec:
  replicas: {{ .Values.api.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "coppice.selector" $api | nindent 6 }}
  template:
    metadata:
      labels: {{- include "coppice.labels" $api | nindent 8 }}
      annotations: {{- include "coppice.podAnnotations" (list . .Values.api) | nindent 8 }}
    spec:
      {{- include "coppice.pod" . | nindent 6 }}
      {{- include "coppice.placement" .Values.api | nindent 6 }}
      serviceAccountName: {{ .Release.Name }}-api
      priorityClassName: {{ include "coppice.priorityClass" . }}
      terminationGracePeriodSeconds: {{ add .Values.api.drainSeconds 30 }}
      securityContext: {fsGroup: 10001}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          # A node that is lost or cordoned does not count, nor do the pods that an upgrade replaces.
          nodeTaintsPolicy: Honor
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- include "coppice.selector" $api | nindent 14 }}
      containers:
        - name: api
          {{- include "coppice.image" . | nindent 10 }}
          args: [serve]
          env: {{- include "coppice.env" (list . .Values.api $env) | trim | nindent 12 }}
          ports:
            - {name: http, containerPort: 7420}
            - {name: fleet, containerPort: 7421}
          resources: {{ toJson .Values.api.resources }}
          securityContext: {{- include "coppice.unprivileged" . | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          startupProbe:
            tcpSocket: {port: http}
            periodSeconds: 1
            failureThreshold: 300
          livenessProbe:
            tcpSocket: {port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          # Every replica gives the leading one's answer, so a change of lead must not empty the Service.
          readinessProbe:
            # From inside, since the kubelet is no trusted proxy.
            exec:
              command: [curl, --fail, --silent, --show-error, --noproxy, "*", --max-time, "4", "http://127.0.0.1:7420/readyz"]
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 18
          lifecycle:
            preStop:
              exec: {command: [sleep, {{ quote .Values.api.drainSeconds }}]}
          volumeMounts:
            {{- include "coppice.mounts" . | nindent 12 }}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: home, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        {{- include "coppice.volumes" (list . (list "api.crt" "api.key" "node.crt" "fleet.key")) | nindent 8 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name }}-api
  labels: {{- include "coppice.labels" $api | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "coppice.selector" $api | nindent 6 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  labels: {{- include "coppice.labels" $api | nindent 4 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "coppice.selector" $api | nindent 4 }}
  ports:
    - name: http
      port: {{ .Values.service.port }}
      targetPort: http
      {{- with .Values.service.nodePort }}
      nodePort: {{ . }}
      {{- end }}
