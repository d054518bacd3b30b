{{- $labels := include "coppice.labels" (list . "api") }}
{{- if not .Values.keys.existingSecret }}
{{- $name := include "coppice.keysSecret" . }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
  annotations:
    # What the database holds encrypted is lost without fleet.key.
    helm.sh/resource-policy: keep
data:
  {{- with (lookup "v1" "Secret" .Release.Namespace $name).data }}
  {{- toYaml . | nindent 2 }}
  {{- else }}
  {{- range $side := list "api" "node" }}
  {{- $pair := genSelfSignedCert (print "coppice-" $side) nil (list (print "coppice-" $side)) 36500 }}
  {{ $side }}.crt: {{ b64enc $pair.Cert }}
  {{ $side }}.key: {{ b64enc $pair.Key }}
  {{- end }}
  fleet.key: {{ randAlphaNum 64 | b64enc }}
  {{- end }}
{{- end }}
{{- with .Values.storage }}
{{- if not .existingSecret }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "coppice.storageSecret" $ }}
  labels: {{- $labels | nindent 4 }}
data:
  COPPICE_DATABASE_URL: {{ required "Set storage.databaseUrl to postgres://USER:PASSWORD@HOST/DATABASE, or name a Secret in storage.existingSecret." .databaseUrl | b64enc | quote }}
  COPPICE_BLOB_URL: {{ required "Set storage.blobUrl to s3://BUCKET/PREFIX, or name a Secret in storage.existingSecret." .blobUrl | b64enc | quote }}
  {{- if or .accessKeyId .secretAccessKey }}
  AWS_ACCESS_KEY_ID: {{ required "Set storage.accessKeyId too." .accessKeyId | toString | b64enc | quote }}
  AWS_SECRET_ACCESS_KEY: {{ required "Set storage.secretAccessKey too." .secretAccessKey | toString | b64enc | quote }}
  {{- end }}
{{- end }}
{{- end }}
{{- with .Values.extraCertificates }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $.Release.Name }}-trust
  labels: {{- $labels | nindent 4 }}
data:
  extra.crt: {{ toJson . }}
{{- end }}
