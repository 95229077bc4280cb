apiVersion: exported.caulk.test/v1
kind: Note
metadata:
  name: {{ .Release.Name }}
  resourceVersion: "12345"
  selfLink: /apis/exported.caulk.test/v1/notes/old
