# Each target installs the programs that it needs; docs/development.md has the details.

VERSION ?= $(shell sed -n 's/^appVersion: //p' chart/Chart.yaml)
IMAGE ?= slipway
BUILDER ?= $(notdir $(shell command -v docker || command -v podman || command -v buildah || echo docker))
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

export SLIPWAY_TOOLS := $(abspath $(or $(SLIPWAY_TOOLS),.tools))
# One set of flags for every target, so that they share the build cache.
export CGO_ENABLED := 0
export GOFLAGS ?= -trimpath
# Its entries are found by content but hold absolute paths, so checkouts must not share them.
export GOLANGCI_LINT_CACHE := $(SLIPWAY_TOOLS)/lint-cache$(CURDIR)

TOOLS := $(SLIPWAY_TOOLS)/bin
STAMP := $(VERSION)$(addprefix +,$(shell git describe --always --dirty --exclude='*' 2>/dev/null))
BUILD := go build -ldflags='-s -w -X main.version=$(STAMP)'
# Go's test cache cannot see the programs that the tests start.
TEST := go test -count=1 $(TESTFLAGS)
BENCH := go test -run='^$$' -benchtime=1x -timeout=0

.PHONY: help build demo test race test-old e2e e2e-slow e2e-old lint schema bench dist dist-check image publish clean

help: ## List the targets
	@awk -F ':.*## ' 'NF == 2 { printf "make %-11s %s\n", $$1, $$2 }' Makefile

build: ## Build bin/slipway
	$(BUILD) -o bin/slipway .

demo: ## Run the quickstart on a throwaway control plane
	@hack/tools.sh demo helm
	@go run ./hack/demo

test: ## Run the unit and integration tests
	@hack/tools.sh test
	$(TEST) ./...

# The detector needs cgo, and multiplies memory. SLIPWAY_RACE builds the slipway that the tests run with it too.
race: ## Run the concurrent packages' tests under the race detector
	@hack/tools.sh test
	CGO_ENABLED=1 SLIPWAY_RACE=1 $(TEST) -race -timeout=20m -skip=TestMemoryFollows ./bootstrap/... ./migrate ./internal/kube ./internal/report ./internal/retry

test-old: ## The same, on the oldest tested Kubernetes
	@hack/tools.sh test old
	SLIPWAY_VERSIONS=old $(TEST) ./...

# What only confirms a settled fact is left to e2e-slow, which keeps .ci/run under half an hour:
# long scenarios once more under another installer, and the files with the build tag slow.
SETTLED := TestMiniflux|TestHoldAdded|TestUpgradeWithARotation|TestInitOrUpgrade$$/Helm|TestHoldFrom/(helm3|flux)|TestQuickstart/(helm3|prepare)

# One package at a time: on a small machine, a build or a second API server starves the node.
e2e: ## Run the end-to-end tests on a real node (Linux, root)
	@hack/tools.sh e2e
	cd e2e && $(TEST) -p=1 -timeout=25m -skip='$(SETTLED)' ./...

e2e-slow: ## The same, with the slower ones, such as the proofs of lint's rules
	@hack/tools.sh e2e miniflux
	cd e2e && $(TEST) -p=1 -timeout=45m -tags=slow ./...

e2e-old: ## Install the quickstart with the oldest tested Argo CD (Linux, root)
	@hack/tools.sh e2e old
	cd e2e && SLIPWAY_VERSIONS=old $(TEST) -run=Quickstart .

lint: ## Run go vet and golangci-lint on both modules
	@hack/tools.sh lint
	go vet ./...
	$(TOOLS)/golangci-lint run ./...
	cd e2e && go vet -tags=slow ./...
	cd e2e && $(TOOLS)/golangci-lint run ./...

schema: ## Regenerate the JSON Schemas and the chart's tables
	go test ./internal/config -run=TestSchemasMatchTheTypes -update
	go test ./internal/rights -update

# BenchmarkReaction mostly sleeps, so the quick ones run meanwhile.
bench: build ## Measure Slipway beside goose and the kube-webhook-certgen at $CERTGEN
	@hack/tools.sh test
	$(BENCH) -bench=Reaction ./internal/test/bench > bin/reaction.txt & \
	$(BENCH) -bench=. -skip=Reaction ./internal/test/bench; others=$$?; \
	wait $$!; reaction=$$?; cat bin/reaction.txt; exit $$((others || reaction))
	$(BENCH) -bench=. -benchtime=5x ./internal/offline/lint
ifeq ($(shell uname -s):$(shell id -u),Linux:0)
	@hack/tools.sh e2e miniflux
	cd e2e && $(BENCH) -bench=. .
else
	@echo "Installs and upgrades were not measured: they need Linux and root."
endif

dist: ## Build the binaries, the packaged chart and checksums in dist/
	@hack/tools.sh helm
	rm -rf dist
	for p in $(PLATFORMS); do GOOS=$${p%/*} GOARCH=$${p#*/} $(BUILD) -o dist/slipway-$${p%/*}-$${p#*/} . || exit; done
	$(TOOLS)/helm package chart --version $(VERSION) --app-version $(VERSION) --destination dist
	cd dist && $(shell command -v sha256sum || echo shasum -a 256) slipway-* > checksums.txt

dist-check: dist ## Run the quickstart with the packaged binary, and with one from `go install`
	@hack/tools.sh demo
	hack/dist-check.sh $(STAMP)

image: ## Build the image as $IMAGE:$VERSION
	$(BUILDER) build $(IMAGEFLAGS) --build-arg VERSION=$(STAMP) --tag $(IMAGE):$(VERSION) .

publish: ## Push the image, for every Linux platform, and the chart to $REGISTRY
	@hack/tools.sh publish
	@hack/publish.sh '$(REGISTRY)' '$(VERSION)' '$(filter linux/%,$(PLATFORMS))' $(BUILD)

clean: ## Delete what was built, but not the tools
	rm -rf bin dist
