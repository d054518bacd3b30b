{{/* Takes (list $ COMPONENT). The leading replica finds agents and reservations by these two labels. */}}
{{- define "coppice.selector" -}}
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "coppice.labels" -}}
{{ include "coppice.selector" . }}
app.kubernetes.io/name: coppice
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{/* For what belongs to no namespace. */}}
{{- define "coppice.globalName" -}}
coppice.{{ .Release.Namespace }}.{{ .Release.Name }}
{{- end }}

{{- define "coppice.storageSecret" -}}
{{ .Values.storage.existingSecret | default (printf "%s-storage" .Release.Name) }}
{{- end }}

{{- define "coppice.keysSecret" -}}
{{ .Values.keys.existingSecret | default (printf "%s-keys" .Release.Name) }}
{{- end }}

{{- define "coppice.hostPath" -}}
{{ .Values.agent.hostPath | default (printf "/var/lib/coppice/%s/%s" .Release.Namespace .Release.Name) }}
{{- end }}

{{- define "coppice.priorityClass" -}}
{{ .Values.priorityClassName | default (include "coppice.globalName" .) }}
{{- end }}

{{- define "coppice.image" -}}
{{- $repository := required "Set image.repository to where you pushed the image that `npm run image` builds." .Values.image.repository -}}
image: {{ printf "%s:%v" $repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{- define "coppice.pod" -}}
{{- /* A Service named coppice would set COPPICE_PORT. */ -}}
enableServiceLinks: false
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Takes .Values.api or .Values.agent. */}}
{{- define "coppice.placement" -}}
nodeSelector: {{ merge (dict) .nodeSelector (dict "kubernetes.io/os" "linux") | toJson }}
tolerations: {{ toJson .tolerations }}
{{- end }}

{{- define "coppice.unprivileged" -}}
runAsNonRoot: true
runAsUser: 10001
runAsGroup: 10001
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/* Takes (list $ .Values.api|agent). Pods read these only as they start, so a change must replace them. */}}
{{- define "coppice.podAnnotations" -}}
{{- $values := (first .).Values }}
{{- $read := list $values.storage $values.extraCertificates | toJson | sha256sum }}
{{- merge (dict "checksum/settings" $read) (last .).podAnnotations | toYaml }}
{{- end }}

{{/* Takes (list $ .Values.api|agent DEFAULTS): the variables of both kinds of pod, then that kind's, then the user's. */}}
{{- define "coppice.env" -}}
{{- $ := first . }}
{{- $secret := include "coppice.storageSecret" $ }}
{{- $env := dict
  "COPPICE_HOME" "/var/lib/coppice/home"
  "COPPICE_FLEET" $.Release.Name
  "COPPICE_FLEET_NAMESPACE" $.Release.Namespace
  "COPPICE_FLEET_ADDRESS" (dict "valueFrom" (dict "fieldRef" (dict "fieldPath" "status.podIP")))
  "COPPICE_FLEET_PORT" "7421"
  "COPPICE_FLEET_KEYS_DIR" "/etc/coppice/keys"
  "COPPICE_PUBLIC_URL" $.Values.publicUrl
  "COPPICE_PREVIEW_DOMAIN" $.Values.previewDomain
  "COPPICE_TRUSTED_PROXIES" (join "," $.Values.trustedProxies)
}}
{{- range $name, $optional := dict "COPPICE_BLOB_URL" false "AWS_ACCESS_KEY_ID" true "AWS_SECRET_ACCESS_KEY" true }}
  {{- $_ := set $env $name (dict "valueFrom" (dict "secretKeyRef" (dict "name" $secret "key" $name "optional" $optional))) }}
{{- end }}
{{- if $.Values.extraCertificates }}
  {{- $_ := set $env "NODE_EXTRA_CA_CERTS" "/etc/coppice/trust/extra.crt" }}
{{- end }}
{{- range list (last .) $.Values.env (index . 1).env }}
  {{- range $name, $value := . }}{{ $_ := set $env $name $value }}{{ end }}
{{- end }}
{{- range $name, $value := $env }}
  {{- if kindIs "map" $value }}
- {name: {{ quote $name }}, valueFrom: {{ required (printf "env.%s must be a plain value, or have valueFrom." $name) $value.valueFrom | toJson }}}
  {{- else if kindIs "slice" $value }}
- {name: {{ quote $name }}, value: {{ join "," $value | replace "$" "$$" | quote }}}
  {{- else if and (kindIs "string" $value) $value }}
    {{- /* Kubernetes would expand $(NAME), and halve $$. */}}
- {name: {{ quote $name }}, value: {{ replace "$" "$$" $value | quote }}}
  {{- else if not (or (kindIs "string" $value) (kindIs "invalid" $value)) }}
    {{- /* As text, a large number would have an exponent. */}}
- {name: {{ quote $name }}, value: {{ toJson $value | quote }}}
  {{- end }}
{{- end }}
{{- end }}

{{- define "coppice.mounts" -}}
- {name: home, mountPath: /var/lib/coppice}
- {name: keys, mountPath: /etc/coppice/keys, readOnly: true}
{{- if .Values.extraCertificates }}
- {name: trust, mountPath: /etc/coppice/trust, readOnly: true}
{{- end }}
{{- end }}

{{/* Takes (list $ KEYS): the files of the keys' Secret that this kind of pod may have. */}}
{{- define "coppice.volumes" -}}
{{- $ := first . -}}
- name: keys
  secret:
    secretName: {{ include "coppice.keysSecret" $ }}
    defaultMode: 0440
    items:
      {{- range last . }}
      - {key: {{ . }}, path: {{ . }}}
      {{- end }}
{{- if $.Values.extraCertificates }}
- name: trust
  configMap: {name: {{ $.Release.Name }}-trust}
{{- end }}
{{- end }}
