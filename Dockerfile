# Any image with Python 3.11 or newer, its venv module and glibc.
ARG BASE_IMAGE=python:3.13-slim

FROM ${BASE_IMAGE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
# The pinned dependencies, with every extra, in a layer that a change to the source leaves cached.
COPY requirements/run.txt .
RUN python3 -m venv /opt/toolmend && /opt/toolmend/bin/pip install -r run.txt
COPY . .
RUN /opt/toolmend/bin/pip install --no-deps . \
    && /opt/toolmend/bin/pip check \
    && /opt/toolmend/bin/pip uninstall -y pip setuptools

FROM ${BASE_IMAGE}
LABEL org.opencontainers.image.title="toolmend" \
      org.opencontainers.image.description="A streaming gateway for Claude tool use: repair, policy and audit."
COPY --from=build /opt/toolmend /opt/toolmend
RUN install -d -o 10001 -g 0 -m 0770 /var/lib/toolmend
ENV PATH=/opt/toolmend/bin:$PATH \
    PYTHONDONTWRITEBYTECODE=1 \
    TOOLMEND_HOST=0.0.0.0 \
    TOOLMEND_AUDIT=/var/lib/toolmend/audit.db
# A number, so that Kubernetes can tell that it is not root. It writes to this volume and /tmp only.
USER 10001:10001
VOLUME /var/lib/toolmend
EXPOSE 8080 8081
HEALTHCHECK --interval=10s --timeout=3s --start-period=15s CMD ["python", "-c", "import os, sys, http.client as h; c = h.HTTPConnection('127.0.0.1', int(os.environ.get('TOOLMEND_ADMIN_PORT', 8081))); c.request('GET', '/healthz'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["toolmend"]
CMD ["serve"]
