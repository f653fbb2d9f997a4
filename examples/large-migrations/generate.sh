#!/bin/sh
# Writes 1.4 MB of migrations beside this script, which is more than a ConfigMap holds.
set -eu
cd "$(dirname "$0")"
mkdir -p migrations
echo 'CREATE TABLE words (word text);' >migrations/1_words.up.sql
awk 'BEGIN {
  print "INSERT INTO words VALUES"
  for (i = 1; i <= 100000; i++) printf "(\047w%07d\047)%s\n", i, (i < 100000 ? "," : ";")
}' >migrations/2_dictionary.up.sql
chmod -R a+rX migrations
