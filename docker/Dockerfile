# One image for CPU and GPU. From the checkout's root: docker build -f docker/Dockerfile -t tensift .
# docs/container.md says how to run it.

# A Debian, 12 or later. The image takes its C library and its public authorities.
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS base
RUN apt-get update && apt-get upgrade --yes \
 && apt-get install --yes --no-install-recommends ca-certificates python3-venv

FROM base AS build
WORKDIR /src
COPY . .
# The cache holds the toolchain and ccache's objects, so a second build compiles only what changed.
RUN --mount=type=cache,id=tensift,target=/src/.env,sharing=locked \
    ./dev build --cuda=all && ./dev install /prefix

FROM base AS system
COPY docker/system.sh /
RUN /system.sh /system

FROM scratch
COPY --from=system /system /
COPY --from=build /prefix/bin /usr/local/bin
COPY --from=build /prefix/lib/tensift /usr/local/lib/tensift
COPY --from=build /prefix/share /usr/local/share

LABEL org.opencontainers.image.title=tensift \
      org.opencontainers.image.description="Selects from, assigns into and reshapes tensors over gRPC" \
      org.opencontainers.image.licenses=Apache-2.0
ENV PATH=/usr/local/bin \
    TENSIFT_LISTEN=0.0.0.0:50051 \
    TENSIFT_ADMIN_LISTEN=0.0.0.0:9090 \
    TENSIFT_DATA_DIR=/data
# NVIDIA's runtime mounts the driver's libraries where the loader looks; some clusters mount them
# here. NVIDIA_VISIBLE_DEVICES stays unset, or a container that asked for no GPU could get them all.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64

USER 65532:65532
VOLUME /data
EXPOSE 50051 9090
# The start period is for loading tensors, and ends at the first success.
HEALTHCHECK --interval=5s --timeout=10s --start-period=10m CMD ["tensiftd", "--probe"]
ENTRYPOINT ["tensiftd"]
