# docker build --target serve -t tagreuse-serve .    `tagreuse serve` alone
# docker build .                                     a Faust worker

FROM python:3.14-slim AS compiled
COPY . /src
RUN pip install --no-cache-dir /src && useradd --create-home tagreuse
USER tagreuse
WORKDIR /home/tagreuse
# Kernels for the builder's own processor would be compiled again on any other.
ENV NUMBA_CPU_NAME=generic
# Compile now, so that containers start in seconds. A volume takes this folder's owner.
RUN python -c "from tagreuse.service import compile_kernels; compile_kernels()" && mkdir data
EXPOSE 6066

FROM compiled AS serve
VOLUME /home/tagreuse/data
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:6066/health')"]
# It refuses to start without TAGREUSE_TOKEN.
CMD ["tagreuse", "serve", "--state", "data", "--host", "0.0.0.0"]

FROM compiled AS worker
RUN python -c "from tagreuse_state.engine import warm_up; warm_up()"
CMD ["faust", "-A", "streams.app", "--datadir", "data", "worker"]
