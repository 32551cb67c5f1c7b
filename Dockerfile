# Any Debian-like image whose `python` is 3.11 or later and has venv.
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
WORKDIR /source
COPY pyproject.toml README.md ./
COPY configs configs
COPY sse_chaos sse_chaos
RUN python -m venv /opt/sse-chaos \
    && /opt/sse-chaos/bin/pip install --no-cache-dir . \
    && /opt/sse-chaos/bin/pip uninstall --yes pip setuptools

FROM ${BASE}
COPY --from=build /opt/sse-chaos /opt/sse-chaos
COPY --chmod=644 docker/healthcheck.py /opt/sse-chaos/healthcheck.py
RUN useradd --uid 10001 --user-group --create-home --home-dir /data chaos && chmod 755 /data
ENV PATH=/opt/sse-chaos/bin:$PATH \
    SSE_CHAOS_HOST=0.0.0.0 \
    SSE_CHAOS_IN_CONTAINER=1
# Numbers, because Kubernetes cannot check a name against runAsNonRoot.
USER 10001:10001
WORKDIR /data
EXPOSE 8080
HEALTHCHECK --interval=2s --timeout=5s --start-period=20s --retries=5 \
    CMD ["python", "-I", "-S", "/opt/sse-chaos/healthcheck.py"]
ENTRYPOINT ["sse-chaos"]
CMD ["serve"]
