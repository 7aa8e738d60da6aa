# The hub, the command, and the agent that watches a Kubernetes node. See docs/how-to/deploying.md.
ARG BASE=python:3.11-slim

FROM $BASE AS build
WORKDIR /source
COPY requirements.txt requirements-build.txt requirements-extras.txt ./
RUN python -m venv /opt/gpuyard \
    && /opt/gpuyard/bin/pip install --no-cache-dir --require-hashes -r requirements.txt -r requirements-extras.txt \
    && python -m venv /opt/build \
    && /opt/build/bin/pip install --no-cache-dir --require-hashes -r requirements-build.txt
COPY . .
RUN /opt/build/bin/hatchling build --target wheel \
    && /opt/gpuyard/bin/pip install --no-cache-dir --no-deps --no-index dist/*.whl

FROM $BASE
COPY --from=build /opt/gpuyard /opt/gpuyard
COPY deploy/healthcheck.py /opt/gpuyard/
RUN echo 'gpuyard:x:10001:10001::/var/lib/gpuyard:/bin/sh' >>/etc/passwd \
    && echo 'gpuyard:x:10001:' >>/etc/group \
    && mkdir -p /var/lib/gpuyard && chown 10001:10001 /var/lib/gpuyard
ENV PATH=/opt/gpuyard/bin:$PATH PYTHONUNBUFFERED=1
# By number, or Kubernetes cannot tell that it is not root.
USER 10001:10001
EXPOSE 8470 18470
HEALTHCHECK --start-period=60s --interval=15s --timeout=10s CMD ["python", "-I", "/opt/gpuyard/healthcheck.py", "8470"]
ENTRYPOINT ["gpuyard"]
CMD ["hub", "--host=0.0.0.0", "--data=/var/lib/gpuyard/hub"]
