apiVersion: v2
name: auditfleet
description: Audits your organisation's own repositories for real vulnerabilities
type: application
version: 0.1.0
appVersion: v0.1.0
# The sandbox needs pods with user namespaces, which are on by default from this version.
kubeVersion: ">=1.33.0-0"
