FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    cargo build --release --locked --bin sublet && cp target/release/sublet /sublet

# It has the C library and the root certificates, and no shell. `cargo image` reads the last three lines too.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /sublet /usr/local/bin/sublet
USER 65532:65532
ENTRYPOINT ["sublet"]
CMD ["run", "--config", "/config/sublet.yaml"]
