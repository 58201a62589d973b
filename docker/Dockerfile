# From the repository's root: docker build -f docker/Dockerfile -t zeroclaw .
ARG BASE=python:3.11-slim
FROM $BASE AS build
COPY . /src
RUN python -m venv --without-pip /opt/zeroclaw
RUN python -m pip --python /opt/zeroclaw/bin/python install --no-cache-dir --no-compile --constraint /src/constraints.txt '/src[postgres]'
# The daemon's user cannot write bytecode here, so without this every start would compile the SDKs anew.
# olefile ships a module for Python 2, which nothing imports.
RUN python -m compileall -q -j 0 -x /olefile2.py --invalidation-mode unchecked-hash /opt/zeroclaw/lib

FROM $BASE
RUN apt-get update && apt-get install --yes --no-install-recommends bubblewrap git && rm -rf /var/lib/apt/lists/*
# The base image leaves out the standard library's bytecode too.
RUN python -m compileall -q -j 0 -x '/(site-packages|tests?|idlelib|tkinter|turtledemo|lib2to3)/' /usr/local/lib/python3.11
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /data zeroclaw && install -d -m 700 -o zeroclaw -g zeroclaw /data
COPY --from=build /opt/zeroclaw /opt/zeroclaw
ENV PATH=/opt/zeroclaw/bin:$PATH ZEROCLAW_CONFIG_DIR=/data
USER 10001:10001
WORKDIR /data
VOLUME /data
HEALTHCHECK --interval=30s --timeout=15s --start-period=60s CMD ["zeroclaw", "status"]
ENTRYPOINT ["zeroclaw"]
CMD ["daemon"]
