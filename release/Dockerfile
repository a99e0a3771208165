# Ackid with the servers of its local backend, so that a run needs no engine and no download. See build-image.
ARG BASE=docker.io/library/eclipse-temurin:21-jre-noble
FROM $BASE
COPY servers /opt/ackid
COPY ackid /usr/local/bin/ackid
ENV ACKID_BACKEND=local ACKID_CACHE_DIR=/opt/ackid
WORKDIR /work
ENTRYPOINT ["/usr/local/bin/ackid"]
CMD ["--help"]
