# docker build --target cpu -t esgscore .
# docker build --target gpu -t esgscore:gpu .
ARG PYTHON=python:3.11.13-slim-bookworm

FROM ${PYTHON} AS libraries
COPY docker/requirements.txt /src/docker/
RUN python -m venv /opt/esgscore && /opt/esgscore/bin/pip install --no-cache-dir -r /src/docker/requirements.txt

FROM libraries AS build-cpu
COPY . /src
RUN /opt/esgscore/bin/pip install --no-cache-dir --no-deps /src
RUN /opt/esgscore/bin/esgscore models pull --device cpu --cache /opt/esgscore/models && chmod -R a+rX /opt/esgscore/models

FROM libraries AS build-gpu
COPY docker/requirements-gpu.txt /src/docker/
# The two builds of ONNX Runtime share their files, so only one may be installed.
RUN /opt/esgscore/bin/pip uninstall --yes onnxruntime && /opt/esgscore/bin/pip install --no-cache-dir -r /src/docker/requirements-gpu.txt
COPY . /src
RUN /opt/esgscore/bin/pip install --no-cache-dir --no-deps /src
RUN /opt/esgscore/bin/esgscore models pull --device cuda --cache /opt/esgscore/models && chmod -R a+rX /opt/esgscore/models

FROM ${PYTHON} AS runtime
ENV PATH=/opt/esgscore/bin:$PATH
ENV ESGSCORE_CACHE=/opt/esgscore/models ESGSCORE_HOST=0.0.0.0 ESGSCORE_LOG_FORMAT=json HF_HUB_OFFLINE=1
USER 10001:10001
EXPOSE 50051 9464
ENTRYPOINT ["esgscore"]
CMD ["serve"]

FROM runtime AS gpu
COPY --from=build-gpu /opt/esgscore /opt/esgscore
ENV ESGSCORE_DEVICE=cuda NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM runtime AS cpu
COPY --from=build-cpu /opt/esgscore /opt/esgscore
