apiVersion: v2
name: toolmend
description: "A streaming gateway for Claude tool use: repair, policy and audit."
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
