apiVersion: v2
name: coppice
description: Linux workspaces for coding agents, across the nodes of a cluster
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
