# An image for Beam's workers. docs/scaling.md says how to build and use it.
ARG PYTHON=3.11
# Workers must have the starter's version of Beam, which is the one in requirements.lock.
FROM apache/beam_python${PYTHON}_sdk:2.78.0

ARG EXTRAS=gcp
COPY . /src
RUN pip install --no-cache-dir --constraint /src/requirements.lock "/src[${EXTRAS}]"

# A first build downloads the model that its flags choose, so that no worker has to.
ARG BUILD_FLAGS=""
ENV HF_HOME=/models
RUN skillmill build --registry sample --warehouse /warm-up ${BUILD_FLAGS} && rm -r /warm-up
ENV HF_HUB_OFFLINE=1
