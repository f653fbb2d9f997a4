apiVersion: v2
name: slipway
description: One Job that takes an application from applied to serving
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [certificates, webhooks, migrations, bootstrap]
