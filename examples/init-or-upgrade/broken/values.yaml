# The gateway's release. Each one brings a migration.
version: 1
replicas: 2
# How long a pod keeps serving after it is told to stop.
drain: 2s
# Users turn this off for the first sync, and on again for the second.
upgradeHooks: true
