FROM python:3.11-slim

COPY . /src
RUN pip install --no-cache-dir /src && useradd --create-home tagreuse
USER tagreuse
WORKDIR /home/tagreuse
# Compile the engine now, so that containers start in seconds. A volume takes this folder's owner.
RUN python -c "from tagreuse_state.engine import warm_up; warm_up()" && mkdir data

CMD ["faust", "-A", "streams.app", "--datadir", "data", "worker"]
