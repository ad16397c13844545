# One image for the gateway, the coordinator, every worker and Flower. From the project's root:
#   docker build --file deploy/Dockerfile --tag conceptviews:0.1.0 .
# docs/deploying.md has the two builds for a GPU.
FROM python:3.11.14-slim-bookworm AS build
# pytorch or tensorflow. They need different releases of CUDA, whose files overwrite each other.
ARG GPU=""
# Adding yake puts AGPL code into the image.
ARG EXTRAS=hub,onnx
WORKDIR /project
COPY . .
RUN --mount=type=cache,target=/root/.cache/pip \
    python -m venv /opt/venv \
    && . /opt/venv/bin/activate \
    && export PIP_CONSTRAINT=/project/constraints.txt \
    && pip install ".[${EXTRAS}]" \
    && case "${GPU}" in \
        "") ;; \
        pytorch) pip uninstall --yes onnxruntime \
            && pip install "$(sed -n 's/^onnxruntime==/onnxruntime-gpu==/p' constraints.txt)" ;; \
        *) pip install "tensorflow[and-cuda]" ;; \
    esac

FROM python:3.11.14-slim-bookworm
RUN useradd --uid 10001 --user-group --create-home conceptviews
COPY --from=build /opt/venv /opt/venv
# The installed code is read-only, so compiled kernels go under the home, with the other caches.
ENV PATH=/opt/venv/bin:$PATH \
    HOME=/home/conceptviews \
    NUMBA_CACHE_DIR=/home/conceptviews/.cache/numba \
    CONCEPTVIEWS_HEARTBEAT_FILE=/tmp/heartbeat
USER 10001
WORKDIR /home/conceptviews
CMD ["conceptviews", "--help"]
