#!/usr/bin/env bash
# Checks what `make dist` built, and what `go install` builds from the last commit, outside the checkout.
# usage: hack/dist-check.sh VERSION
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD module=$(go list -m) commit=$(git rev-parse HEAD)
outside=$(mktemp -d)
trap 'rm -rf "$outside"' EXIT

# check BINARY TEXT: the binary must report TEXT as its version, and run the quickstart.
check() {
  (cd "$outside" && "$1" version) | grep -F "$2" || { echo "error: $1 does not report the version $2" >&2; exit 1; }
  go run ./hack/demo -slipway "$1"
}

(cd dist && $(command -v sha256sum || echo shasum -a 256) --check checksums.txt)
"$SLIPWAY_TOOLS/bin/helm" lint --strict dist/slipway-*.tgz --set image.repository=example.com/slipway
cp "dist/slipway-$(go env GOOS)-$(go env GOARCH)" "$outside/packaged"
check "$outside/packaged" "$1"

# Git fetches the module's URL from the checkout, so nothing needs to be published.
(cd "$outside" && GOBIN=$outside GOPRIVATE=${module%/*} GIT_ALLOW_PROTOCOL=file GIT_CONFIG_COUNT=1 \
  GIT_CONFIG_KEY_0="url.file://$checkout.insteadOf" GIT_CONFIG_VALUE_0="https://$module" go install "$module@$commit")
check "$outside/slipway" "${commit:0:12}"
