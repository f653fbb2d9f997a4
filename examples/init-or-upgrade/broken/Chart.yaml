apiVersion: v2
name: gateway
description: A gateway that migrates with three Jobs, which fails under Argo CD
version: 0.1.0
