FROM rust:1.95-alpine AS build
RUN apk add --no-cache musl-dev linux-headers
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY .cargo .cargo
# Cargo refuses a manifest whose benchmarks are missing.
COPY benches benches
COPY src src
RUN cargo build --release --locked

FROM alpine:3
# Lint runs Helm and kustomize, and CI systems and the Argo CD plugin need a shell.
RUN apk add --no-cache bash helm kustomize
COPY --from=build /source/target/release/caulk /usr/local/bin/caulk
ENV HOME=/tmp
USER 65532:65532
CMD ["caulk", "--help"]
