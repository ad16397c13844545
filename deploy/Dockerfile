# One image for the gateway, the coordinator, every worker and Flower. From the project's root:
#   docker build --file deploy/Dockerfile --tag conceptviews:0.1.0 .
# docs/guides/deploying.md has the two builds for a GPU.
FROM python:3.11.14-slim-bookworm AS base

FROM base AS build
# Adding yake puts AGPL code into the image.
ARG EXTRAS=hub,onnx
RUN python -m venv /opt/uv && /opt/uv/bin/pip install --no-cache-dir uv
WORKDIR /project
COPY . .
# The frameworks are gigabytes. With a list and a layer of their own, they are installed again only
# when one of their versions changes.
RUN --mount=type=cache,target=/root/.cache/uv \
    echo ".[${EXTRAS}]" | /opt/uv/bin/uv pip compile - --quiet --no-header --no-annotate \
        --constraint constraints.txt --no-emit-package conceptviews --output-file requirements.txt \
    && grep -E '^(cuda|nvidia|tensorflow|torch|triton)' requirements.txt > frameworks.txt \
    && /opt/uv/bin/uv build --quiet --wheel --out-dir /wheel

FROM base
# pytorch or tensorflow. They need different releases of CUDA, whose files overwrite each other.
ARG GPU=""
RUN useradd --uid 10001 --user-group --create-home conceptviews && python -m venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH
COPY --from=build /project/frameworks.txt /opt/frameworks.txt
RUN --mount=type=cache,target=/root/.cache/pip pip install --no-deps --requirement /opt/frameworks.txt
COPY --from=build /project/requirements.txt /opt/requirements.txt
RUN --mount=type=cache,target=/root/.cache/pip \
    pip install --no-deps --requirement /opt/requirements.txt \
    && case "${GPU}" in \
        "") ;; \
        pytorch) pip uninstall --yes onnxruntime \
            && pip install "$(sed -n 's/^onnxruntime==/onnxruntime-gpu==/p' /opt/requirements.txt)" ;; \
        *) pip install --constraint /opt/requirements.txt "tensorflow[and-cuda]" ;; \
    esac
COPY --from=build /wheel /opt/wheel
RUN pip install --no-cache-dir --no-deps /opt/wheel/*.whl
# The installed code is read-only, so compiled kernels go under the home, with the other caches.
ENV HOME=/home/conceptviews \
    NUMBA_CACHE_DIR=/home/conceptviews/.cache/numba \
    CONCEPTVIEWS_HEARTBEAT_FILE=/tmp/heartbeat
USER 10001
WORKDIR /home/conceptviews
CMD ["conceptviews", "--help"]
