apiVersion: v2
name: late-hooks
description: Pods that wait for post-install hooks, in the shapes of Dex, OpenFGA and Sentry
version: 1.0.0
