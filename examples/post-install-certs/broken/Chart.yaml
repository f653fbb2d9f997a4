apiVersion: v2
name: identity
description: A server and a client whose certificates come from a post-install Job, which never runs
version: 0.1.0
