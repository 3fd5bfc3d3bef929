# One image for the gateway, agents and the commands. From the top of the repository:
#     docker build --file deploy/Dockerfile --tag tidegate:0.2.0 .
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
ARG EXTRAS=address,delta,match,mysql,postgres,s3
WORKDIR /source
COPY . .
RUN python -m venv /opt/tidegate \
    && /opt/tidegate/bin/pip install --no-cache-dir --constraint constraints.txt ".[${EXTRAS}]"

FROM ${BASE}
LABEL org.opencontainers.image.title=Tidegate org.opencontainers.image.licenses=Apache-2.0
RUN apt-get update \
    && apt-get install --yes --no-install-recommends openssl tini \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 tidegate \
    && useradd --uid 10001 --gid 10001 --home-dir /var/lib/tidegate --shell /usr/sbin/nologin tidegate \
    && install --directory --owner 10001 --group 10001 /var/lib/tidegate
COPY --from=build /opt/tidegate /opt/tidegate

# The home is below the mount point, so that it is private whatever mode the volume has.
ENV PATH=/opt/tidegate/bin:$PATH TIDEGATE_HOME=/var/lib/tidegate/home
USER 10001:10001
WORKDIR /var/lib/tidegate
EXPOSE 8080 8081 8443
# A process with id 1 ignores SIGTERM until it has a handler, and inherits every orphan.
ENTRYPOINT ["tini", "--", "tidegate"]
CMD ["--help"]
