# From the project's root: docker build -f docker/Dockerfile -t distevo .
# BASE is Debian 12 or later, or a relative with apt and Python 3.11 or later.
ARG BASE=debian:bookworm-slim
FROM ${BASE}

RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates python3-venv \
    && apt-get clean && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 distevo \
    && install --directory --owner distevo /work

ENV PATH=/opt/venv/bin:$PATH NUMBA_CACHE_DIR=/var/cache/distevo
# Rootless Apptainer gives each rank its own user namespace, where one cannot read another's memory.
ENV UCX_POSIX_USE_PROC_LINK=n MPIR_CVAR_CH4_CMA_ENABLE=0

COPY . /opt/distevo
# Anyone may write the cache, as Numba ignores one that it cannot write, and --user may be given.
RUN python3 -m venv /opt/venv \
    && pip install --no-cache-dir "/opt/distevo[mpich]" \
    && python /opt/distevo/docker/fill_cache.py \
    && chmod -R a+rX /opt/distevo && chmod -R a+rwX "$NUMBA_CACHE_DIR"

USER distevo
WORKDIR /work
CMD ["distevo", "--help"]
