FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml constraints.txt LICENSE ./
COPY app app
COPY engine engine
COPY migrations migrations
RUN python -m venv /opt/namu \
    && /opt/namu/bin/pip install --no-cache-dir --constraint constraints.txt '.[dask,onnx,postgres]'
# Numba's cache is keyed on exact file times, and an image layer may keep only whole seconds.
RUN cd /opt/namu/lib/python3.11/site-packages \
    && find engine -name '*.py' -exec touch -d 2020-01-01 {} + && python -m compileall -q engine

FROM python:3.11-slim
# Pictures show users' own words, in whatever script.
RUN apt-get update \
    && apt-get install -y --no-install-recommends fontconfig fonts-dejavu-core fonts-noto-cjk \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --create-home namu && install -d -o namu /data /var/cache/namu
COPY --from=build /opt/namu /opt/namu
# The cache stays writable because another type of CPU has to compile the kernels again.
ENV PATH=/opt/namu/bin:$PATH NUMBA_CACHE_DIR=/var/cache/namu
USER 10001
WORKDIR /data
# Importing the font manager writes its list of fonts, which the first chart would otherwise wait for.
RUN python -c "import matplotlib.font_manager; from engine.warmup import warm_up; warm_up()"
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=60s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/health/ready')"]
CMD ["namu", "serve", "--host", "0.0.0.0"]
