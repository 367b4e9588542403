# Three images, built from the repository's root with --target:
#   coordinator   for a cluster
#   worker        for a cluster; with the sandbox and toolchains
#   standalone    a coordinator with its own worker, for one machine or a CI job
ARG GO_IMAGE=golang:1.26.8-trixie

FROM ${GO_IMAGE} AS go

FROM --platform=$BUILDPLATFORM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=devel TARGETARCH
RUN --mount=type=cache,target=/root/.cache/go-build CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -o /out/ \
    -ldflags "-s -w -X github.com/auditfleet/auditfleet/internal/version.release=$VERSION" ./cmd/...

# tini reaps the processes that git and the sandbox leave behind.
FROM debian:trixie-slim AS base
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates curl git openssh-client tini tzdata \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --user-group --home-dir /tmp/home auditfleet \
 && install -d -o 10001 -g 10001 /data
# USER lets the embedded Temporal start under a user id that has no account.
ENV USER=auditfleet HOME=/tmp/home AUDITFLEET_DATA_DIR=/data/auditfleet

# A check can use whatever is under /usr. Add your own toolchains in an image on top of these.
FROM base AS sandbox
RUN apt-get update \
 && apt-get install -y --no-install-recommends bubblewrap util-linux mount \
    g++ gcc libc6-dev make default-jdk-headless nodejs npm php-cli python3 ruby \
 && rm -rf /var/lib/apt/lists/*
COPY --from=go /usr/local/go /usr/local/go

FROM base AS coordinator
COPY --from=build /out/coordinator /usr/local/bin/
USER 10001:10001
ENTRYPOINT ["tini", "--", "coordinator"]

FROM sandbox AS worker
COPY --from=build /out/worker /usr/local/bin/
USER 10001:10001
ENTRYPOINT ["tini", "--", "worker"]

FROM sandbox AS standalone
COPY --from=build /out/coordinator /usr/local/bin/
USER 10001:10001
ENTRYPOINT ["tini", "--", "coordinator"]
