# From the checkout: docker build -f examples/deploy/Dockerfile -t docload .
FROM golang:1.27 AS build
WORKDIR /src
COPY . .
RUN make build

# It has CA certificates, a /tmp and no shell.
FROM gcr.io/distroless/static:nonroot
COPY --from=build /src/bin/docload /usr/local/bin/docload
USER 65532:65532
WORKDIR /home/nonroot
ENTRYPOINT ["/usr/local/bin/docload"]
