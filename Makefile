PREFIX ?= $(HOME)/.local
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
OUTPUT ?= bin/docload
FUZZTIME ?= 1m

.PHONY: build install demo test race-quick race lint interop chaos fuzz bench bench-quick docs dist clean

build:
	CGO_ENABLED=0 go build -ldflags '-s -w -X main.version=$(VERSION)' -o '$(OUTPUT)' ./cmd/docload

install:
	$(MAKE) build OUTPUT='$(PREFIX)/bin/docload'

demo:
	@go run ./scripts/demo

# The tests mostly wait for servers, so more of them run at once than there are cores.
test:
	go test -count=1 -parallel 4 -timeout 15m ./...

# With -short the library's tests use only the in-memory target.
race-quick:
	go test -race -short -count=1 -run '^Test' ./loader ./loader/internal/...
	go test -race -short -count=1 ./internal/testlife -lives 16
	go test -race -count=1 -run '^TestMemory$$' ./targets

# By default the detector has each of the many processes sleep a second as it exits.
race:
	GOFLAGS=-race GORACE=atexit_sleep_ms=0 go test -count=1 -parallel 2 -timeout 30m ./...

lint:
	go vet -tags interop ./...
	"$$(scripts/tool golangci-lint)" run ./...

# With CI set, a server that cannot be had fails its tests instead of skipping them.
interop:
	CI=true go test -tags interop -count=1 -parallel 4 -timeout 30m ./internal/testinterop/...

chaos:
	go test -count=1 -parallel 4 -timeout 60m -v -run TestChaos ./cmd/docload -kills 200
	go test -count=1 -parallel 8 -timeout 60m -run 'OneByOne|Deliveries' ./loader -seeds 100
	go test -count=1 -parallel 4 -timeout 120m ./internal/testlife -lives 10000 -days 60 -real-lives 8

fuzz:
	scripts/fuzz $(FUZZTIME)

bench:
	go run ./scripts/bench $(BENCH)

bench-quick:
	go run ./scripts/bench -quick

docs:
	go test ./config -run TestReferenceIsCurrent -update
	go test ./cmd/docload -run TestGuides -update

dist:
	scripts/dist '$(VERSION)'

clean:
	rm -rf bin dist
